// A single-phase, counter-flow water/water plate heat exchanger, dynamic and static.
//
// The balances and correlations follow EDF's ThermoSysPro library (B. El Hefni and D. Bouskela, Modeling and
// Simulation of Thermal Power Plants with ThermoSysPro, Springer 2019, section 9.6.1). docs/exchanger.md lists where
// they differ. Of several models in a file greyfit runs the last, unless the study's `class` names another.

package Plates "The parts that both exchangers are made of"
  import Modelica.Units.SI;

  type Temperature = SI.Temperature(min = 273.15, max = 573.65, start = 300, nominal = 300);
  type Pressure = SI.AbsolutePressure(min = 611, max = 20.1e6, start = 5e5, nominal = 1e5);
  type PressureLoss = SI.PressureDifference(nominal = 1e4);
  type Enthalpy = SI.SpecificEnthalpy(start = 2e5, nominal = 1e5);
  type Flow = SI.MassFlowRate(nominal = 10);
  type HeatFlow = SI.Power(nominal = 1e6);
  type Resistance = Real(unit = "m2.K/W", nominal = 1e-4);
  type FilmCoefficient = Real(unit = "W/(m2.K)", min = 1, nominal = 5000);
  type LossCoefficient = Real(unit = "1/m4", min = 0, nominal = 100);
  type Multiplier = Real(unit = "1", nominal = 1);

  partial model Side "The water on one side of the plates, and the laws of film and friction at n of its states"
    parameter Integer n;
    parameter Real channels;
    parameter Boolean film_correlation, friction_correlation;
    parameter Real K, Lambda, film, friction;
    parameter Real c "the friction correlation's factor for this side";
    input Temperature T_in;
    input Flow m;
    input Pressure p_in;

    Enthalpy h_in = Water.enthalpy(p_in, T_in) "water that comes in";
    Enthalpy h_mean[n](each start = h_in) "where the laws are taken";
    Resistance R_film[n] "one over the film coefficient";
    PressureLoss dp "inlet port less outlet port";
    Real g(unit = "kg/s") = max(abs(m)/channels, 1e-9) "flow in one channel, kept off zero for its powers";
    Real conducts = if film_correlation and noEvent(g < 0.001*Water.viscosity(p_in, h_in)) then 0 else 1
      "0 where the flow has stopped, for the correlation then passes no heat";
  equation
    // The properties in these laws change by less than 0.01% for each bar, so they are taken at the inlet pressure.
    for k in 1:n loop
      R_film[k] = if film_correlation then filmResistance(g, p_in, h_mean[k], film) else 1/(film*K);
    end for;
    dp = friction*m/n*sum(if friction_correlation then c*lossPerFlow(g, p_in, h_mean[k], channels)
      else Lambda*abs(m)/Water.density(p_in, h_mean[k]) for k in 1:n);
  end Side;

  // In both correlations q = g/mu is a Reynolds number times a length. They are written as a power of the flow, which
  // all cells share, times a bracket of properties, which greyfit evaluates as if it were a single property.

  function filmResistance "1/alpha, where alpha = film*11.245*q^0.8*Pr^0.4*lambda"
    input Real g, p, h, film;
    output Real R;
  algorithm
    R := g^(-0.8)/(11.245*film)
      *(Water.viscosity(p, h)^0.4/Water.heatCapacity(p, h)^0.4/Water.conductivity(p, h)^0.6);
  end filmResistance;

  function lossPerFlow "dp/m, where dp = 14423.2*g^2/rho*q^(-0.097)*(1472.47 + 0.77*(channels - 1) + 104.97*q^(-0.25))"
    input Real g, p, h, channels;
    output Real loss;
  protected
    Real common = 14423.2/channels*g^0.903;
  algorithm
    loss := common*(1472.47 + 0.77*(channels - 1))*(Water.viscosity(p, h)^0.097/Water.density(p, h))
      + common*104.97*g^(-0.25)*(Water.viscosity(p, h)^0.347/Water.density(p, h));
  end lossPerFlow;

  model Cells "One side as n cells in a row, counted from its own inlet port"
    extends Side;
    parameter Boolean centred;
    parameter Real V;

    Enthalpy h[n](each start = h_in) "the cell's mean if centred, else the water that leaves it";
    Enthalpy face[n + 1](each start = h_in) "water that passes between the cells";
    Temperature T[n] "water that the wall sees";
    Temperature T_out "at the outlet port";
    input SI.ThermalConductance G[n] "through the wall";
    input HeatFlow Q[n] "from the wall into the water";
  protected
    PressureLoss dp_inlet = friction*m*(if friction_correlation then c*lossPerFlow(g, p_in, h_in, channels)
      else Lambda*abs(m)/Water.density(p_in, h_in)) "dp if all the water were as it comes in";
    SI.TemperatureDifference warming = -Water.jouleThomson(p_in, h_in)*min(dp_inlet, p_in)
      "by friction over the whole length, about 0.02 K for each bar";
  initial equation
    for k in 1:n loop
      // With given films and both flows stopped, any common temperature is steady. A pull towards the inlet, a
      // millionth as strong as that of the wall, picks the mean.
      der(h[k]) = if film_correlation or noEvent(abs(m) > 0) then 0 else 1e-6*G[k]/(4.2e6*V/n)*(h[k] - h_in);
    end for;
  equation
    if centred then
      // Water that comes in backwards is given the inlet's enthalpy too.
      h_in = if noEvent(m > 0) then face[1] else face[n + 1];
      for k in 1:n loop
        h[k] = (face[k] + face[k + 1])/2;
        h_mean[k] = h[k];
        T[k] = Water.temperature(p_in, h[k]) + (k - 0.5)/n*warming;
      end for;
    else
      face[1] = if noEvent(m >= 0) then h_in else h[1];
      for k in 2:n loop
        face[k] = if noEvent(m >= 0) then h[k - 1] else h[k];
      end for;
      face[n + 1] = if noEvent(m >= 0) then h[n] else h_in;
      for k in 1:n loop
        h_mean[k] = (face[k] + face[k + 1])/2;
        T[k] = Water.temperature(p_in, h[k] + (h_mean[k] - h[k])
          *centring(G[k]*(0.5/(channels*g))*Water.heatCapacity(p_in, h_mean[k])^(-1))) + (k - 0.5)/n*warming;
      end for;
    end if;
    for k in 1:n loop
      der(h[k]) = (m*(face[k] - face[k + 1]) + Q[k])*(n/V)*Water.density(p_in, h_mean[k])^(-1);
    end for;
    T_out = Water.temperature(p_in - dp, face[n + 1]);
  end Cells;

  function centring "1 where the wall sees a cell's mean water, falling to 0 where it sees the water that leaves"
    input Real half_NTU "G/(2*m*cp) of the cell";
    output Real share "below 1/half_NTU, so that no cell can overshoot the water that it faces";
  algorithm
    share := (1 + half_NTU^4)^(-0.25);
  end centring;

  model Stream "One side as a single state, halfway between its ports"
    extends Side(n = 1);
    Real NTU "UA over the flow's heat capacity rate";
    Temperature T_leaving(start = T_in) "water that goes out, by whichever port";
    Temperature T_out = if noEvent(m > 0) then T_leaving else T_in "at the outlet port";
    Enthalpy h_out = Water.enthalpy(p_in - dp, T_out);
    input SI.ThermalConductance UA;
    input SI.TemperatureDifference dT "the other side less this one, on average";
  equation
    h_mean[1] = (h_in + Water.enthalpy(p_in, T_leaving))/2;
    NTU = UA/(channels*g*Water.heatCapacity(p_in, h_mean[1]));
    T_leaving = T_in + NTU*dT;
  end Stream;

  function transmittance "U, through both films and the wall"
    input Real R_films, R_wall;
    output Real U;
  algorithm
    assert(R_films + R_wall > 0, "`fouling` is so far below zero that nothing resists the heat", AssertionLevel.error);
    U := 1/(R_films + R_wall);
  end transmittance;

  function xCothX "x/tanh(x), which is 1 at x = 0"
    input Real x;
    output Real y;
  algorithm
    y := if abs(x) < 1e-4 then 1 + x^2/3 else x/tanh(x);
  end xCothX;

  partial model Exchanger "What is known of a plate exchanger, and what is measured on it"
    parameter Real plates(unit = "1", min = 3, nominal = 100) = 499 "number of plates";
    parameter SI.Area plate_area(min = 1e-6, nominal = 1) = 2 "area of one plate";
    parameter SI.Length wall_thickness(min = 0, nominal = 1e-3) = 0.0006 "thickness of a plate";
    parameter SI.ThermalConductivity wall_conductivity(min = 0.01, nominal = 15) = 15 "of the plates' metal";
    parameter Resistance fouling = 0 "fouling resistance; below zero the plates do better than the film law says";
    parameter Multiplier film(min = 0.001) = 1 "multiplies both film coefficients";
    parameter Multiplier film_hot(min = 0.001) = 1 "multiplies the hot side's film coefficient";
    parameter Multiplier film_cold(min = 0.001) = 1 "multiplies the cold side's film coefficient";
    parameter Multiplier friction_hot(min = 0) = 1 "multiplies the hot side's pressure loss";
    parameter Multiplier friction_cold(min = 0) = 1 "multiplies the cold side's pressure loss";
    parameter Boolean film_correlation = true "film coefficients from the correlation, else K_hot and K_cold";
    parameter FilmCoefficient K_hot = 6000 "hot side's film coefficient, if given";
    parameter FilmCoefficient K_cold = 3000 "cold side's film coefficient, if given";
    parameter Boolean friction_correlation = true "pressure losses from the correlation, else Lambda*m^2/rho";
    parameter LossCoefficient Lambda_hot = 100 "hot side's loss coefficient, if given";
    parameter LossCoefficient Lambda_cold = 100 "cold side's loss coefficient, if given";
    parameter Flow m_min(min = 0) = 0.002*area "a flow below this is a shutdown";
    final parameter SI.Area area = (plates - 2)*plate_area "the end plates pass no heat";
    final parameter Real channels = (plates - 1)/2 "on each side";
    final parameter Resistance R_wall = wall_thickness/wall_conductivity + fouling;

    input Temperature T_hot_in "hot inlet temperature";
    input Temperature T_cold_in "cold inlet temperature";
    input Flow m_hot "hot mass flow, positive from inlet to outlet";
    input Flow m_cold "cold mass flow, positive from inlet to outlet";
    input Pressure p_hot_in "hot inlet pressure, absolute";
    input Pressure p_cold_in "cold inlet pressure, absolute";
    output Temperature T_hot_out "hot outlet temperature";
    output Temperature T_cold_out "cold outlet temperature";
    output PressureLoss dp_hot "hot side's pressure loss";
    output PressureLoss dp_cold "cold side's pressure loss";
    output HeatFlow duty "heat through the wall, from the hot side to the cold";
    Boolean running = noEvent(m_hot > m_min and m_cold > m_min) "measurements count only while this holds";
  end Exchanger;
end Plates;

model StaticPlateExchanger "Water/water plate heat exchanger in steady state: one operating point for each row"
  extends Plates.Exchanger;
  Plates.Stream hot(
    channels = channels, film_correlation = film_correlation, friction_correlation = friction_correlation,
    K = K_hot, Lambda = Lambda_hot, film = film*film_hot, friction = friction_hot, c = 1.12647,
    T_in = T_hot_in, m = m_hot, p_in = p_hot_in, UA = UA, dT = -dT_mean);
  Plates.Stream cold(
    channels = channels, film_correlation = film_correlation, friction_correlation = friction_correlation,
    K = K_cold, Lambda = Lambda_cold, film = film*film_cold, friction = friction_cold, c = 1,
    T_in = T_cold_in, m = m_cold, p_in = p_cold_in, UA = UA, dT = dT_mean);
protected
  Modelica.Units.SI.ThermalConductance UA(nominal = 1e5);
  Modelica.Units.SI.TemperatureDifference dT_mean(nominal = 10) "logarithmic mean temperature difference";
equation
  UA = if noEvent(abs(m_hot) > 0.001 and abs(m_cold) > 0.001)
    then area*Plates.transmittance(hot.R_film[1] + cold.R_film[1], R_wall) else 0;
  // The effectiveness-NTU formula, in a form that holds for equal heat capacity rates and with either flow reversed.
  dT_mean = (T_hot_in - T_cold_in)
    /(Plates.xCothX((sign(m_hot)*hot.NTU - sign(m_cold)*cold.NTU)/2) + (hot.NTU + cold.NTU)/2);
  duty = UA*dT_mean;
  T_hot_out = hot.T_out;
  T_cold_out = cold.T_out;
  dp_hot = hot.dp;
  dp_cold = cold.dp;
end StaticPlateExchanger;

model PlateExchanger "Water/water plate heat exchanger in counter-flow, starting from steady state"
  extends Plates.Exchanger;
  parameter Integer cells(min = 1) = 10 "number of cells on each side";
  parameter Boolean centred = false "ThermoSysPro's scheme, in which a step at an inlet makes the outlet jump and ring";
  parameter Modelica.Units.SI.Volume V_hot(min = 1e-6, nominal = 0.1) = 1 "water on the hot side";
  parameter Modelica.Units.SI.Volume V_cold(min = 1e-6, nominal = 0.1) = 1 "water on the cold side";
  Plates.Cells hot(
    n = cells, centred = centred, V = V_hot,
    channels = channels, film_correlation = film_correlation, friction_correlation = friction_correlation,
    K = K_hot, Lambda = Lambda_hot, film = film*film_hot, friction = friction_hot, c = 1.12647,
    T_in = T_hot_in, m = m_hot, p_in = p_hot_in, G = G, Q = -W);
  Plates.Cells cold(
    n = cells, centred = centred, V = V_cold,
    channels = channels, film_correlation = film_correlation, friction_correlation = friction_correlation,
    K = K_cold, Lambda = Lambda_cold, film = film*film_cold, friction = friction_cold, c = 1,
    T_in = T_cold_in, m = m_cold, p_in = p_cold_in,
    G = {G[cells + 1 - k] for k in 1:cells}, Q = {W[cells + 1 - k] for k in 1:cells});
protected
  Modelica.Units.SI.ThermalConductance G[cells] "between hot cell k and the cold cell that it faces";
  Plates.HeatFlow W[cells] "from hot cell k to the cold cell that it faces";
equation
  for k in 1:cells loop
    G[k] = hot.conducts*cold.conducts*area/cells
      *Plates.transmittance(hot.R_film[k] + cold.R_film[cells + 1 - k], R_wall);
    W[k] = G[k]*(hot.T[k] - cold.T[cells + 1 - k]);
  end for;
  duty = sum(W);
  T_hot_out = hot.T_out;
  T_cold_out = cold.T_out;
  dp_hot = hot.dp;
  dp_cold = cold.dp;
end PlateExchanger;
