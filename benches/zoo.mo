// The models of benches/zoo.py. Each parameter and each start has the value that the data are simulated with.

type Positive = Real(min = 0);

model LotkaVolterra "Predator and prey, of which only the prey is counted"
  parameter Positive a = 1.1, b = 0.4, c = 0.9, d = 0.15;
  output Real prey(start = 9);
  Real predator(start = 1.5, fixed = true);
equation
  der(prey) = (a - b*predator)*prey;
  der(predator) = (d*prey - c)*predator;
end LotkaVolterra;

model VanDerPol "A stiff relaxation oscillator with a hidden velocity"
  parameter Positive mu = 20, stiffness = 1.5, amplitude = 1.2;
  output Real x(start = 2);
  Real v(start = -0.04);
equation
  der(x) = v;
  der(v) = mu*(amplitude - x^2)*v - stiffness*x;
end VanDerPol;

model Oregonator "The Belousov-Zhabotinsky reaction in two variables, stiff, seen through its catalyst"
  parameter Positive rate = 25, f = 1.0, q = 0.004, decay = 1;
  Positive x(start = 0.1, fixed = true);
  output Real z(start = 0.05);
equation
  der(x) = rate*(x*(1 - x) - f*z*(x - q)/(x + q));
  der(z) = x - decay*z;
end Oregonator;

model Calcium "Bursting calcium oscillations after Kummer and others: stiff, with saturating kinetics"
  parameter Positive k1 = 0.09, k2 = 2, k3 = 1.27, k4 = 3.73, k5 = 1.27, k6 = 32.24;
  parameter Positive k7 = 2, k8 = 0.05, k9 = 13.58, k10 = 153, k11 = 4.85;
  constant Real K[6] = {0.19, 0.73, 29.09, 2.67, 0.16, 0.05};
  output Real G(start = 0.12), PLC(start = 0.31), Ca(start = 0.0058), store(start = 4.3);
  Real release, uptake;
equation
  release = k7*PLC*Ca*store/(store + K[4]);
  uptake = k11*Ca/(Ca + K[6]);
  der(G) = k1 + k2*G - k3*PLC*G/(G + K[1]) - k4*Ca*G/(G + K[2]);
  der(PLC) = k5*G - k6*PLC/(PLC + K[3]);
  der(Ca) = release + k8*PLC + k9*G - k10*Ca/(Ca + K[5]) - uptake;
  der(store) = uptake - release;
end Calcium;

model HindmarshRose "A bursting neuron, of which only the voltage is measured"
  parameter Positive b = 3, d = 5, current = 2.6, slow = 0.01;
  output Real x(start = -1.2);
  Real y(start = -6), z(start = 2);
equation
  der(x) = y - x^3 + b*x^2 - z + current;
  der(y) = 1 - d*x^2 - y;
  der(z) = slow*(4*(x + 1.6) - z);
end HindmarshRose;

model Goodwin "A gene that represses itself through a steep switch in a hidden state"
  parameter Positive synthesis = 3.5, decay = 0.2, transport = 0.15;
  output Real rna(start = 0.3);
  Positive protein(start = 0.9, fixed = true), repressor(start = 1.7, fixed = true);
equation
  der(rna) = synthesis/(1 + repressor^12) - decay*rna;
  der(protein) = 0.3*rna - transport*protein;
  der(repressor) = 0.3*protein - 0.18*repressor;
end Goodwin;

model Lorenz "Chaos over 14 Lyapunov times, seen in one coordinate"
  parameter Positive sigma = 10, rho = 28, beta = 2.667;
  output Real x(start = -5);
  Real y(start = -7), z(start = 20);
equation
  der(x) = sigma*(y - x);
  der(y) = x*(rho - z) - y;
  der(z) = x*y - beta*z;
end Lorenz;

model Chua "A chaotic circuit with a piecewise linear diode, seen in both voltages"
  parameter Positive alpha = 15.6, beta = 28, steep = 1.143, shallow = 0.714;
  output Real x(start = 0.7), y(start = 0.1);
  Real z(start = -0.5);
equation
  der(x) = alpha*(y - x + shallow*x + (steep - shallow)*max(-1, min(1, x)));
  der(y) = x - y + z;
  der(z) = -beta*y;
end Chua;

model Pendulum "An inverted pendulum under a known torque, in open loop: an error grows by a factor of 1e25"
  parameter Positive gravity = 9, damping = 0.4, gain = 2.5;
  parameter Real feedback = 0 "Only the simulation that makes the data needs it, to stay on the path";
  output Real angle(start = 0);
  Real speed(start = 1.02);
  Real path = 0.5*sin(1.2*time) + 0.2*sin(2.1*time);
  Real path_speed = 0.6*cos(1.2*time) + 0.42*cos(2.1*time);
  Real torque = (-0.72*sin(1.2*time) - 0.882*sin(2.1*time) + 0.4*path_speed - 9*sin(path))/2.5;
equation
  der(angle) = speed;
  der(speed) = gravity*sin(angle) - damping*speed + gain*torque + feedback*(path - angle + path_speed - speed);
end Pendulum;

model Cascade "Three tiers of kinases behind a receptor that decays, of which two are measured"
  parameter Positive loss = 0.08, on1 = 1.4, off1 = 0.5, on2 = 2.2, off2 = 0.7, on3 = 1.1, off3 = 0.3;
  Real receptor(start = 1, fixed = true), middle(start = 0, fixed = true);
  output Real first(start = 0, fixed = true), last(start = 0, fixed = true);
equation
  der(receptor) = -loss*receptor;
  der(first) = on1*receptor*(1 - first)/(1.3 - first) - off1*first/(0.3 + first);
  der(middle) = on2*first*(1 - middle)/(1.3 - middle) - off2*middle/(0.3 + middle);
  der(last) = on3*middle*(1 - last)/(1.3 - last) - off3*last/(0.3 + last);
end Cascade;

model Transcription "A factor that cycles through the nucleus, seen only in scaled sums of states"
  parameter Positive activation = 1.2, pairing = 3, entry = 0.25, exit = 0.12, gain1 = 1.6, gain2 = 0.8;
  input Real u;
  Real free(start = 1, fixed = true), active(start = 0, fixed = true);
  Real pair(start = 0, fixed = true), nuclear(start = 0, fixed = true);
  output Real phosphorylated, cytoplasmic;
equation
  der(free) = -activation*u*free + 2*exit*nuclear;
  der(active) = activation*u*free - 2*pairing*active^2;
  der(pair) = pairing*active^2 - entry*pair;
  der(nuclear) = entry*pair - exit*nuclear;
  phosphorylated = gain1*(active + 2*pair);
  cytoplasmic = gain2*(free + active + 2*pair);
end Transcription;

model Servo "A carriage with dry friction under saturating position control"
  parameter Positive mass = 9, viscous = 20, dry = 6;
  parameter Real offset = 1.5;
  input Real u;
  output Real position(start = 0, fixed = true), force;
  Real speed(start = 0, fixed = true);
equation
  force = max(-60, min(60, 300*(u - position) - 30*speed));
  der(position) = speed;
  mass*der(speed) = force - viscous*speed - dry*tanh(speed/0.002) - offset;
end Servo;

model Reactor "An exothermic stirred tank with Arrhenius kinetics, of which only the temperature is measured"
  parameter Positive rate = 1, activation = 25, heat = 100, cooling = 2.1;
  input Real u;
  output Real T(start = 335);
  Positive c(start = 0.7);
  Real reaction = rate*exp(activation*(1 - 350/T))*c;
equation
  der(c) = 1 - c - reaction;
  der(T) = 350 - T + heat*reaction + cooling*(315 + 10*u - T);
end Reactor;

model Robertson "Stiff kinetics, sampled over seven decades of time"
  parameter Positive k1 = 0.04, k2 = 3e7, k3 = 1e4;
  output Real a(start = 1, fixed = true), b(start = 0, fixed = true), c(start = 0, fixed = true);
equation
  der(a) = -k1*a + k3*b*c;
  der(b) = k1*a - k3*b*c - k2*b^2;
  der(c) = k2*b^2;
end Robertson;

model Tanks "Two tanks that start in the steady state"
  parameter Positive area = 2.5, upper_valve = 0.6, lower_valve = 0.4;
  input Real u;
  Positive upper(start = 1);
  output Positive lower(start = 1);
initial equation
  der(upper) = 0;
  der(lower) = 0;
equation
  area*der(upper) = 0.8 + 0.4*u - upper_valve*sqrt(upper);
  der(lower) = upper_valve*sqrt(upper) - lower_valve*sqrt(lower);
end Tanks;

model Fermenter "Monod growth in batches that start with different amounts of substrate"
  parameter Positive growth = 0.5, half = 1.2, yield = 0.45, death = 0.03;
  parameter Real charge = 5;
  output Real biomass(start = 0.1);
  Real substrate(start = charge, fixed = true);
  Real uptake = growth*substrate/(half + substrate)*biomass;
equation
  der(biomass) = uptake - death*biomass;
  der(substrate) = -uptake/yield;
end Fermenter;

model Rectifier "A diode behind a resistor, which is an algebraic loop, with values from 1e-9 to 1e4"
  parameter Positive saturation = 2e-9, series = 150, load = 1e4, capacity = 4e-6;
  input Real u;
  output Real voltage(start = 0, fixed = true), current;
  Real diode;
equation
  current = saturation*(exp(diode/0.045) - 1);
  3*u = series*current + diode + voltage;
  capacity*der(voltage) = current - voltage/load;
end Rectifier;

model Thermostat "A room whose heater is cut off at an unknown time"
  parameter Positive power = 1.8, loss = 0.12, lag = 2.5, cut = 14;
  output Real T(start = 2);
  Real radiator(start = 0, fixed = true);
equation
  lag*der(radiator) = (if time < cut then power else 0) - radiator;
  der(T) = radiator - loss*T;
end Thermostat;

model Rod "Heat conduction in 30 cells, measured in two"
  parameter Positive diffusion = 40, loss = 0.03, contact = 6;
  input Real u;
  Real T[30](each start = 0, each fixed = true);
  output Real near = T[4], far = T[25];
equation
  der(T[1]) = contact*(u - T[1]) + diffusion*(T[2] - T[1]) - loss*T[1];
  for i in 2:29 loop
    der(T[i]) = diffusion*(T[i - 1] - 2*T[i] + T[i + 1]) - loss*T[i];
  end for;
  der(T[30]) = diffusion*(T[29] - T[30]) - loss*T[30];
end Rod;

model Duffing "A driven, hardening spring"
  parameter Positive damping = 0.3, linear = 4, cubic = 1.5, gain = 2;
  input Real u;
  output Real x(start = 0.1);
  Real v(start = 0.2);
equation
  der(x) = v;
  der(v) = gain*u - damping*v - linear*x - cubic*x^3;
end Duffing;
