// A single-phase, counter-flow plate heat exchanger for water and glycol, dynamic and static.
//
// The balances and correlations follow EDF's ThermoSysPro library (B. El Hefni and D. Bouskela, Modeling and
// Simulation of Thermal Power Plants with ThermoSysPro, Springer 2019, section 9.6.1). docs/exchanger.md lists where
// they differ. A pack that is given by its geometry follows H. Martin, Economic optimization of compact heat exchangers
// (Banff 1999). Of several models in a file greyfit runs the last, unless the study's `class` names another.

package Plates "The parts that both exchangers are made of"
  // These are not the standard library's, which takes longer to load than a small exchanger does to run.
  type Temperature = Real(unit = "K", min = 220, max = 573.65, start = 300, nominal = 300, displayUnit = "degC");
  type TemperatureDifference = Real(unit = "K") annotation(absoluteValue = false);
  type Pressure = Real(unit = "Pa", min = 611, max = 20.1e6, start = 5e5, nominal = 1e5, displayUnit = "bar");
  type PressureLoss = Real(unit = "Pa", nominal = 1e4, displayUnit = "kPa") annotation(absoluteValue = false);
  type Enthalpy = Real(unit = "J/kg", start = 2e5, nominal = 1e5);
  type Flow = Real(unit = "kg/s", nominal = 10);
  type HeatFlow = Real(unit = "W", nominal = 1e6, displayUnit = "kW");
  type Length = Real(unit = "m");
  type Area = Real(unit = "m2");
  type Volume = Real(unit = "m3");
  type Conductance = Real(unit = "W/K");
  type Resistance = Real(unit = "m2.K/W", nominal = 1e-4);
  type FilmCoefficient = Real(unit = "W/(m2.K)", min = 1, nominal = 5000);
  type LossCoefficient = Real(unit = "1/m4", min = 0, nominal = 100);
  type Multiplier = Real(unit = "1", nominal = 1);
  type Fluid = enumeration(water, ethylene_glycol, propylene_glycol);

  record Liquid "What flows on one side"
    Fluid fluid;
    Real fraction "the glycol's share of the mass";
  end Liquid;

  partial function Property
    input Liquid liquid;
    input Real p;
    input Real x "the enthalpy, or for `enthalpy` the temperature";
    output Real y;
  end Property;

  function enthalpy
    extends Property;
  algorithm
    y := if liquid.fluid == Fluid.water then Water.enthalpy(p, x)
      elseif liquid.fluid == Fluid.ethylene_glycol then EthyleneGlycol.enthalpy(liquid.fraction, x)
      else PropyleneGlycol.enthalpy(liquid.fraction, x);
  end enthalpy;

  function temperature
    extends Property;
  algorithm
    y := if liquid.fluid == Fluid.water then Water.temperature(p, x)
      elseif liquid.fluid == Fluid.ethylene_glycol then EthyleneGlycol.temperature(liquid.fraction, x)
      else PropyleneGlycol.temperature(liquid.fraction, x);
  end temperature;

  function density
    extends Property;
  algorithm
    y := if liquid.fluid == Fluid.water then Water.density(p, x)
      elseif liquid.fluid == Fluid.ethylene_glycol then EthyleneGlycol.density(liquid.fraction, x)
      else PropyleneGlycol.density(liquid.fraction, x);
  end density;

  function heatCapacity
    extends Property;
  algorithm
    y := if liquid.fluid == Fluid.water then Water.heatCapacity(p, x)
      elseif liquid.fluid == Fluid.ethylene_glycol then EthyleneGlycol.heatCapacity(liquid.fraction, x)
      else PropyleneGlycol.heatCapacity(liquid.fraction, x);
  end heatCapacity;

  function viscosity
    extends Property;
  algorithm
    y := if liquid.fluid == Fluid.water then Water.viscosity(p, x)
      elseif liquid.fluid == Fluid.ethylene_glycol then EthyleneGlycol.viscosity(liquid.fraction, x)
      else PropyleneGlycol.viscosity(liquid.fraction, x);
  end viscosity;

  function conductivity
    extends Property;
  algorithm
    y := if liquid.fluid == Fluid.water then Water.conductivity(p, x)
      elseif liquid.fluid == Fluid.ethylene_glycol then EthyleneGlycol.conductivity(liquid.fraction, x)
      else PropyleneGlycol.conductivity(liquid.fraction, x);
  end conductivity;

  record Pack "What the laws of film and friction need to know of the plates"
    Boolean film_correlation, friction_correlation;
    Boolean chevron "Martin's correlations, else ThermoSysPro's";
    Real passes, channels "in each pass";
    Real flow_exponent;
    Real length, cross_section, diameter "hydraulic", angle "in rad";
  end Pack;

  partial model Side "The liquid on one side of the plates, and the laws of film and friction at n of its states"
    parameter Integer n;
    parameter Pack pack;
    parameter Liquid liquid;
    parameter Real K, Lambda, film, friction;
    parameter Real c "the factor in ThermoSysPro's friction for this side";
    final parameter Boolean stalls = pack.film_correlation and not pack.chevron "no heat passes without flow";
    input Temperature T_in;
    input Flow m;
    input Pressure p_in;

    Enthalpy h_in = enthalpy(liquid, p_in, T_in) "liquid that comes in";
    Enthalpy h_mean[n](each start = h_in) "where the laws are taken";
    Resistance R_film[n] "one over the film coefficient";
    PressureLoss dp "inlet port less outlet port";
    Real g(unit = "kg/s") = max(abs(m)/pack.channels, 1e-9) "flow in one channel, kept off zero for its powers";
    Real conducts = if stalls and noEvent(g < 0.001*viscosity(liquid, p_in, h_in)) then 0 else 1
      "0 where the flow has stopped and the film stalls";
  equation
    // The properties in these laws change by less than 0.01% for each bar, so they are taken at the inlet pressure.
    for k in 1:n loop
      R_film[k] = if pack.film_correlation then filmResistance(pack, liquid, g, p_in, h_mean[k], film) else 1/(film*K);
    end for;
    dp = friction*m/n*sum(if pack.friction_correlation then lossPerFlow(pack, liquid, g, p_in, h_mean[k], c)
      else Lambda*abs(m)/density(liquid, p_in, h_mean[k]) for k in 1:n);
  end Side;

  // The correlations are written as a function of the flow times a bracket of properties, which greyfit evaluates as if
  // it were a single property. In ThermoSysPro's, q = g/mu is a Reynolds number times a length.

  function filmResistance "1/alpha"
    input Pack pack;
    input Liquid liquid;
    input Real g, p, h, film;
    output Real R;
  protected
    Real mu = viscosity(liquid, p, h), cp = heatCapacity(liquid, p, h), lambda = conductivity(liquid, p, h);
    Real n = pack.flow_exponent, Re;
  algorithm
    if pack.chevron then
      // Nu = 0.122*Pr^(1/3)*(xi*Re^2*sin(2*angle))^0.374
      Re := reynolds(pack, g, mu);
      R := pack.diameter/(0.122*film)*(darcy(Re, pack.angle)*Re^2*sin(2*pack.angle))^(-0.374)
        *(mu^(-1/3)*cp^(-1/3)*lambda^(-2/3));
    else
      // alpha = 11.245*q^0.8*(q/1000)^(n - 0.8)*Pr^0.4*lambda
      R := g^(-n)/(11.245*1000^(0.8 - n)*film)*(mu^(n - 0.4)/cp^0.4/lambda^0.6);
    end if;
  end filmResistance;

  function lossPerFlow "dp/m"
    input Pack pack;
    input Liquid liquid;
    input Real g, p, h, c;
    output Real loss;
  protected
    Real mu = viscosity(liquid, p, h), rho = density(liquid, p, h);
    Real Re, common;
  algorithm
    if pack.chevron then
      // In each pass, dp = xi*length/diameter*rho*v^2/2
      Re := reynolds(pack, g, mu);
      loss := pack.passes*pack.length/(2*pack.diameter^2*pack.channels*pack.cross_section)
        *(darcy(Re, pack.angle)*Re)*(mu/rho);
    else
      // In each pass, dp = c*14423.2*g^2/rho*q^(-0.097)*(1472.47 + 0.77*(channels - 1) + 104.97*q^(-0.25))
      common := 14423.2/pack.channels*g^0.903;
      loss := pack.passes*c*(common*(1472.47 + 0.77*(pack.channels - 1))*(mu^0.097/rho)
        + common*104.97*g^(-0.25)*(mu^0.347/rho));
    end if;
  end lossPerFlow;

  function reynolds "Levels off at 1 as the flow stops, which leaves about the film of pure conduction"
    input Pack pack;
    input Real g, mu;
    output Real Re;
  algorithm
    Re := sqrt(1 + (pack.diameter/pack.cross_section*g*mu^(-1))^2);
  end reynolds;

  function darcy "Martin's friction factor, with its jump at Re = 2000 spread from about 1750 to 2300"
    input Real Re, angle;
    output Real xi;
  protected
    Real fast = max(Re, 500) "the turbulent laws have a pole below this, where they have no weight";
    Real turbulent = 1/(1 + (2000/fast)^16);
    Real along = (1 - turbulent)*16/Re + turbulent/(1.56*log(fast) - 3)^2 "Fanning's factor along the furrows";
    Real across = (1 - turbulent)*(149/Re + 0.9625) + turbulent*9.75*exp(-0.289*log(fast)) "and across them";
  algorithm
    xi := 4/(cos(angle)/sqrt(0.045*tan(angle) + 0.09*sin(angle) + along/cos(angle))
      + (1 - cos(angle))/sqrt(3.8*across))^2;
  end darcy;

  model Cells "One side as n cells in a row, counted from its own inlet port"
    extends Side;
    parameter Boolean centred, steady_state;
    parameter Real V;

    Enthalpy h[n](each start = h_in) "the cell's mean if centred, else the liquid that leaves it";
    Enthalpy face[n + 1](each start = h_in) "liquid that passes between the cells";
    Temperature T[n] "liquid that the wall sees";
    Temperature T_out "at the outlet port";
    input Conductance G[n] "through the wall";
    input HeatFlow Q[n] "from the wall into the liquid";
    input Boolean idle;
  protected
    PressureLoss dp_inlet = friction*m*(if pack.friction_correlation then lossPerFlow(pack, liquid, g, p_in, h_in, c)
      else Lambda*abs(m)/density(liquid, p_in, h_in)) "dp if all the liquid were as it comes in";
    TemperatureDifference warming =
      if liquid.fluid == Fluid.water then -Water.jouleThomson(p_in, h_in)*min(dp_inlet, p_in) else 0
      "of water by friction over the whole length, about 0.02 K for each bar";
  initial equation
    for k in 1:n loop
      if steady_state then
        // Where heat passes with both flows stopped, any common temperature is steady. A pull towards the inlet, a
        // millionth as strong as that of the wall, picks the mean. An idle pack is pulled as hard as by the wall.
        der(h[k]) = if stalls or noEvent(abs(m) > 0) and not idle then 0
          else (if idle then 1 else 1e-6)*G[k]/(4.2e6*V/n)*(h[k] - h_in);
      else
        h[k] = h_in;
      end if;
    end for;
  equation
    if centred then
      // Liquid that comes in backwards is given the inlet's enthalpy too.
      h_in = if noEvent(m > 0) then face[1] else face[n + 1];
      for k in 1:n loop
        h[k] = (face[k] + face[k + 1])/2;
        h_mean[k] = h[k];
        T[k] = temperature(liquid, p_in, h[k]) + (k - 0.5)/n*warming;
      end for;
    else
      face[1] = if noEvent(m >= 0) then h_in else h[1];
      for k in 2:n loop
        face[k] = if noEvent(m >= 0) then h[k - 1] else h[k];
      end for;
      face[n + 1] = if noEvent(m >= 0) then h[n] else h_in;
      for k in 1:n loop
        h_mean[k] = (face[k] + face[k + 1])/2;
        T[k] = temperature(liquid, p_in, h[k] + (h_mean[k] - h[k])
          *centring(G[k]*(0.5/(pack.channels*g))*heatCapacity(liquid, p_in, h_mean[k])^(-1))) + (k - 0.5)/n*warming;
      end for;
    end if;
    for k in 1:n loop
      der(h[k]) = (m*(face[k] - face[k + 1]) + Q[k])*(n/V)*density(liquid, p_in, h_mean[k])^(-1);
    end for;
    T_out = temperature(liquid, p_in - dp, face[n + 1]);
  end Cells;

  function centring "1 where the wall sees a cell's mean, falling to 0 where it sees the liquid that leaves"
    input Real half_NTU "G/(2*m*cp) of the cell";
    output Real share "below 1/half_NTU, so that no cell can overshoot the liquid that it faces";
  algorithm
    share := (1 + half_NTU^4)^(-0.25);
  end centring;

  model Stream "One side as a single state, halfway between its ports"
    extends Side(n = 1);
    Real NTU "UA over the flow's heat capacity rate";
    Temperature T_leaving(start = T_in) "liquid that goes out, by whichever port";
    Temperature T_out = if noEvent(m > 0) then T_leaving else T_in "at the outlet port";
    Enthalpy h_out = enthalpy(liquid, p_in - dp, T_out);
    input Conductance UA;
    input TemperatureDifference dT "the other side less this one, on average";
  equation
    h_mean[1] = (h_in + enthalpy(liquid, p_in, T_leaving))/2;
    NTU = UA/(pack.channels*g*heatCapacity(liquid, p_in, h_mean[1]));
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
    parameter Integer passes(min = 1) = 1 "number of passes, the same on both sides";
    parameter Length plate_width(min = 0, max = 5, nominal = 0.5) = 0 "between the gaskets; 0 if not known";
    parameter Length plate_length(min = 0, max = 10, nominal = 1) = 0 "of the corrugated field; 0 if not known";
    parameter Length gap(min = 0, max = 0.03, nominal = 3e-3) = 0 "mean depth of a channel; 0 if not known";
    parameter Real chevron_angle(unit = "deg", min = 0, max = 80, nominal = 45) = 0
      "of the furrows from the direction of flow; 0 if not known";
    parameter Real enlargement(unit = "1", min = 1, max = 2) = usual_enlargement "corrugated area over flat area";
    parameter Area plate_area(min = 1e-6, nominal = 1) = usual_plate_area "area of one plate";
    parameter Area area(min = 1e-6, nominal = 100) = (plates - 2)*plate_area "total area; the end plates pass no heat";
    parameter Length wall_thickness(min = 0, max = 0.02, nominal = 1e-3) = 0.0006 "thickness of a plate";
    parameter Real wall_conductivity(unit = "W/(m.K)", min = 0.01, nominal = 15) = 15 "of the plates' metal";
    parameter Fluid fluid_hot = Fluid.water "liquid on the hot side";
    parameter Fluid fluid_cold = Fluid.water "liquid on the cold side";
    parameter Real fraction_hot(unit = "1", min = 0, max = 0.6) = 0 "glycol's share of the mass on the hot side";
    parameter Real fraction_cold(unit = "1", min = 0, max = 0.6) = 0 "glycol's share of the mass on the cold side";
    parameter Resistance fouling = 0 "fouling resistance; below zero the plates do better than the film law says";
    parameter Multiplier film(min = 0.001) = 1 "multiplies both film coefficients";
    parameter Multiplier film_hot(min = 0.001) = 1 "multiplies the hot side's film coefficient";
    parameter Multiplier film_cold(min = 0.001) = 1 "multiplies the cold side's film coefficient";
    parameter Real flow_exponent(unit = "1", min = 0.2, max = 1.2) = 0.8 "of the flow in ThermoSysPro's film law";
    parameter Multiplier friction_hot(min = 0) = 1 "multiplies the hot side's pressure loss";
    parameter Multiplier friction_cold(min = 0) = 1 "multiplies the cold side's pressure loss";
    parameter Boolean film_correlation = true "film coefficients from the correlation, else K_hot and K_cold";
    parameter FilmCoefficient K_hot = 6000 "hot side's film coefficient, if given";
    parameter FilmCoefficient K_cold = 3000 "cold side's film coefficient, if given";
    parameter Boolean friction_correlation = true "pressure losses from the correlation, else Lambda*m^2/rho";
    parameter LossCoefficient Lambda_hot = 100 "hot side's loss coefficient, if given";
    parameter LossCoefficient Lambda_cold = 100 "cold side's loss coefficient, if given";
    parameter Flow m_min(min = 0) = 0.002*area "a flow below this is a shutdown";

    input Temperature T_hot_in(min = lowest(fluid_hot)) "hot inlet temperature";
    input Temperature T_cold_in(min = lowest(fluid_cold)) "cold inlet temperature";
    input Flow m_hot "hot mass flow, positive from inlet to outlet";
    input Flow m_cold "cold mass flow, positive from inlet to outlet";
    input Pressure p_hot_in = 1e6 "hot inlet pressure, absolute";
    input Pressure p_cold_in = 1e6 "cold inlet pressure, absolute";
    output Temperature T_hot_out(min = lowest(fluid_hot)) "hot outlet temperature";
    output Temperature T_cold_out(min = lowest(fluid_cold)) "cold outlet temperature";
    output PressureLoss dp_hot "hot side's pressure loss";
    output PressureLoss dp_cold "cold side's pressure loss";
    output HeatFlow duty "heat through the wall, from the hot side to the cold";
    Boolean running = noEvent(m_hot > m_min and m_cold > m_min) "measurements count only while this holds";

    Real U(unit = "W/(m2.K)", nominal = 5000) "overall heat transfer coefficient";
    Real cleanliness(unit = "1") = 1 - U*fouling "U as a share of what it would be without fouling";
    Real effectiveness(unit = "1") = if noEvent(abs(T_hot_in - T_cold_in) < 1e-6) then 0
      else max((T_hot_in - T_hot_out)/(T_hot_in - T_cold_in), (T_cold_out - T_cold_in)/(T_hot_in - T_cold_in))
      "the larger change of temperature as a share of the difference between the inlets";
    TemperatureDifference approach = min(T_hot_in - T_cold_out, T_hot_out - T_cold_in)
      "the smaller difference of temperature at the two ends";
    HeatFlow heat_hot = m_hot*(enthalpy(liquid_hot, p_hot_in, T_hot_in) - enthalpy(liquid_hot, p_hot_in, T_hot_out))
      "heat that the hot side gives";
    HeatFlow heat_cold =
      m_cold*(enthalpy(liquid_cold, p_cold_in, T_cold_out) - enthalpy(liquid_cold, p_cold_in, T_cold_in))
      "heat that the cold side takes";
  protected
    constant Real usual_enlargement = 1.17;
    constant Real hot_factor = 1.12647 "ThermoSysPro's friction on the hot side, over that on the cold";
    final parameter Boolean chevron = plate_width > 0 or plate_length > 0 or gap > 0 or chevron_angle > 0;
    final parameter Area usual_plate_area = if pack.chevron then plate_width*plate_length*enlargement else 2;
    final parameter Real channels = (plates - 1)/2 "on each side";
    final parameter Resistance R_wall = wall_thickness/wall_conductivity + fouling;
    final parameter Liquid liquid_hot = Liquid(fluid_hot, fraction_hot);
    final parameter Liquid liquid_cold = Liquid(fluid_cold, fraction_cold);
    final parameter Pack pack = described(film_correlation, friction_correlation, chevron, passes, channels,
      flow_exponent, plate_width, plate_length, gap, chevron_angle, enlargement);
  equation
    assert(abs(plate_area - usual_plate_area) <= 0 or abs(area - (plates - 2)*plate_area) <= 0,
      "give `area` or `plate_area`, not both");
    assert(chevron or abs(enlargement - usual_enlargement) <= 0,
      "`enlargement` needs the rest of the geometry: `plate_width`, `plate_length`, `gap` and `chevron_angle`");
    assert(not film_correlation or abs(K_hot - 6000) + abs(K_cold - 3000) <= 0,
      "`K_hot` and `K_cold` are not used, unless `film_correlation` is false", AssertionLevel.warning);
    assert(not friction_correlation or abs(Lambda_hot - 100) + abs(Lambda_cold - 100) <= 0,
      "`Lambda_hot` and `Lambda_cold` are not used, unless `friction_correlation` is false", AssertionLevel.warning);
    checkLiquid(liquid_hot, "fluid_hot", "fraction_hot");
    checkLiquid(liquid_cold, "fluid_cold", "fraction_cold");
    Measured.density(m_hot, density(liquid_hot, p_hot_in, enthalpy(liquid_hot, p_hot_in, T_hot_in)));
    Measured.density(m_cold, density(liquid_cold, p_cold_in, enthalpy(liquid_cold, p_cold_in, T_cold_in)));
    Measured.balance(heat_hot, heat_cold,
      "check the flow meters, the units of their columns, the fluids and their glycol, and the thermometers");
  end Exchanger;

  function described "The pack of an exchanger's parameters, which it checks"
    input Boolean film_correlation, friction_correlation, chevron;
    input Real passes, channels, flow_exponent, width, length, gap, degrees, enlargement;
    output Pack pack;
  protected
    constant String incomplete = "the geometry is incomplete: ";
  algorithm
    assert(passes <= channels, "`passes` is " + String(passes) + ", but a side has " + String(channels) + " channels");
    if chevron then
      assert(width > 0, incomplete + "`plate_width` is 0, but must be above 0 and at most 5 m");
      assert(length > 0, incomplete + "`plate_length` is 0, but must be above 0 and at most 10 m");
      assert(gap > 0, incomplete + "`gap` is 0, but must be above 0 and at most 0.03 m");
      assert(degrees > 0, incomplete + "`chevron_angle` is 0, but must be 10 to 80 degrees");
      assert(degrees >= 10, "`chevron_angle` is " + String(degrees) + ", but must be 10 to 80 degrees");
      assert(abs(flow_exponent - 0.8) <= 0, "`flow_exponent` is not part of the correlations that a geometry selects");
    end if;
    pack := Pack(film_correlation, friction_correlation, chevron, passes, channels/passes, flow_exponent,
      length, gap*width, 2*gap/enlargement, degrees*acos(-1)/180);
  end described;

  function checkLiquid
    input Liquid liquid;
    input String fluid, fraction "the names of its parameters";
  algorithm
    if liquid.fluid == Fluid.water then
      assert(liquid.fraction <= 0, "`" + fraction + "` is " + String(liquid.fraction) + ", but `" + fluid
        + "` is water; set it to ethylene_glycol or propylene_glycol");
    else
      assert(liquid.fraction > 0, "`" + fraction + "` is 0, but a glycol's must be above 0 and at most 0.6");
    end if;
  end checkLiquid;

  function lowest "No temperature of this fluid can be lower; a brine's own freezing point is checked too"
    input Fluid fluid;
    output Real T = if fluid == Fluid.water then 273.15 else 220;
  algorithm
  end lowest;
end Plates;

model StaticPlateExchanger "Plate heat exchanger in steady state: one operating point for each row"
  extends Plates.Exchanger;
protected
  Plates.Stream hot(
    pack = pack, liquid = liquid_hot,
    K = K_hot, Lambda = Lambda_hot, film = film*film_hot, friction = friction_hot, c = hot_factor,
    T_in = T_hot_in, m = m_hot, p_in = p_hot_in, UA = UA, dT = -dT_mean);
  Plates.Stream cold(
    pack = pack, liquid = liquid_cold,
    K = K_cold, Lambda = Lambda_cold, film = film*film_cold, friction = friction_cold, c = 1,
    T_in = T_cold_in, m = m_cold, p_in = p_cold_in, UA = UA, dT = dT_mean);
  final parameter Plates.Flow m_stopped = if chevron then 0 else 0.001 "ThermoSysPro's laws pass no heat below this";
  Plates.Conductance UA(nominal = 1e5);
  Plates.TemperatureDifference dT_mean(nominal = 10) "logarithmic mean temperature difference";
equation
  UA = if noEvent(abs(m_hot) > m_stopped and abs(m_cold) > m_stopped)
    then area*Plates.transmittance(hot.R_film[1] + cold.R_film[1], R_wall) else 0;
  // The effectiveness-NTU formula, in a form that holds for equal heat capacity rates and with either flow reversed.
  dT_mean = (T_hot_in - T_cold_in)
    /(Plates.xCothX((sign(m_hot)*hot.NTU - sign(m_cold)*cold.NTU)/2) + (hot.NTU + cold.NTU)/2);
  U = UA/area;
  duty = UA*dT_mean;
  T_hot_out = hot.T_out;
  T_cold_out = cold.T_out;
  dp_hot = hot.dp;
  dp_cold = cold.dp;
end StaticPlateExchanger;

model PlateExchanger "Plate heat exchanger in counter-flow"
  extends Plates.Exchanger;
  parameter Integer cells(min = 1) = 10 "number of cells on each side";
  parameter Boolean centred = false "ThermoSysPro's scheme, in which a step at an inlet makes the outlet jump and ring";
  parameter Boolean steady_state = true "start from steady state, else with each side full of what comes in";
  parameter Plates.Volume V_hot(min = 1e-6, nominal = 0.1) = usual_volume "liquid on the hot side";
  parameter Plates.Volume V_cold(min = 1e-6, nominal = 0.1) = usual_volume "liquid on the cold side";
protected
  Plates.Cells hot(
    pack = pack, liquid = liquid_hot, n = cells, centred = centred, steady_state = steady_state, V = V_hot,
    K = K_hot, Lambda = Lambda_hot, film = film*film_hot, friction = friction_hot, c = hot_factor,
    T_in = T_hot_in, m = m_hot, p_in = p_hot_in, idle = idle, G = G, Q = -W);
  Plates.Cells cold(
    pack = pack, liquid = liquid_cold, n = cells, centred = centred, steady_state = steady_state, V = V_cold,
    K = K_cold, Lambda = Lambda_cold, film = film*film_cold, friction = friction_cold, c = 1,
    T_in = T_cold_in, m = m_cold, p_in = p_cold_in, idle = idle,
    G = {G[cells + 1 - k] for k in 1:cells}, Q = {W[cells + 1 - k] for k in 1:cells});
  final parameter Plates.Volume usual_volume = if chevron then channels*pack.cross_section*plate_length else 1;
  Plates.Conductance G[cells] "between hot cell k and the cold cell that it faces";
  Boolean idle = (chevron or fluid_hot <> Plates.Fluid.water or fluid_cold <> Plates.Fluid.water)
    and noEvent(abs(m_hot) + abs(m_cold) < 1e-4*area)
    "the flows hardly hold a steady state in place, and these laws bend too much for it to be found";
  Plates.HeatFlow W[cells] "from hot cell k to the cold cell that it faces";
equation
  for k in 1:cells loop
    G[k] = hot.conducts*cold.conducts*area/cells
      *Plates.transmittance(hot.R_film[k] + cold.R_film[cells + 1 - k], R_wall);
    W[k] = G[k]*(hot.T[k] - cold.T[cells + 1 - k]);
  end for;
  U = sum(G)/area;
  duty = sum(W);
  T_hot_out = hot.T_out;
  T_cold_out = cold.T_out;
  dp_hot = hot.dp;
  dp_cold = cold.dp;
end PlateExchanger;
