// Plate exchangers with ports, and the parts that join them. docs/pipework.md describes them.
//
// Liquid flows from an outlet to an inlet, and never back. Its properties are taken at the medium's one pressure, so the
// pressures in the ports do nothing but share a flow between parallel branches.

package Pipework "Plate exchangers with ports, and the parts that join them"
  import Modelica.Units.SI;
  import Plates.{Fluid, Temperature, Flow, PressureLoss};

  record Medium "What a circuit is filled with"
    Fluid fluid = Fluid.water;
    Real fraction(unit = "1", min = 0, max = 0.6) = 0 "glycol's share of the mass";
    Plates.Pressure p = 1e6 "the circuit's absolute pressure; a rough figure is enough";
  end Medium;

  function enthalpy
    input Medium medium;
    input Real T;
    output Real h = Plates.enthalpy(Plates.Liquid(medium.fluid, medium.fraction), medium.p, T);
  algorithm
  end enthalpy;

  function temperature
    input Medium medium;
    input Real h;
    output Real T = Plates.temperature(Plates.Liquid(medium.fluid, medium.fraction), medium.p, h);
  algorithm
  end temperature;

  function density
    input Medium medium;
    input Real h;
    output Real rho = Plates.density(Plates.Liquid(medium.fluid, medium.fraction), medium.p, h);
  algorithm
  end density;

  connector Port "Ports of different media cannot be joined"
    parameter Medium medium;
    PressureLoss p "above the drain";
    flow Flow m_flow "into the component";
    stream Plates.Enthalpy h_outflow;
  end Port;

  connector Inlet = Port(m_flow(min = 0));
  connector Outlet = Port(m_flow(max = 0));

  model Supply "Liquid of a known flow and temperature"
    parameter Medium medium;
    input Flow m "a flow below zero counts as none";
    input Temperature T;
    Outlet outlet(final medium = medium);
  equation
    outlet.m_flow = -max(m, 0);
    outlet.h_outflow = enthalpy(medium, T);
    Plates.checkLiquid(Plates.Liquid(medium.fluid, medium.fraction), "medium.fluid", "medium.fraction");
    Measured.density(m, density(medium, enthalpy(medium, T)));
  end Supply;

  partial model Receiver
    parameter Medium medium;
    Inlet inlet(final medium = medium);
  equation
    inlet.h_outflow = 0;
  end Receiver;

  model Drain "Where a circuit ends"
    extends Receiver;
    Flow m = inlet.m_flow;
    Temperature T = temperature(medium, inStream(inlet.h_outflow));
  equation
    inlet.p = 0;
  end Drain;

  model Thermometer "Reads the mixture at a junction, with a lag"
    extends Receiver;
    parameter SI.Time tau(min = 1e-3) = 10 "time constant of the sensor in its pocket";
    parameter SI.TemperatureDifference offset(nominal = 1) = 0 "by which it reads too high";
    Temperature T "the reading";
  initial equation
    der(T) = 0;
  equation
    inlet.m_flow = 0;
    tau*der(T) = temperature(medium, inStream(inlet.h_outflow)) + offset - T;
  end Thermometer;

  model Valve "A control valve, or with its default opening a fixed resistance"
    extends Receiver;
    parameter Real Kv(unit = "m3/h", min = 0, nominal = 10) = 10 "water that the open valve passes at a loss of 1 bar";
    parameter Real rangeability(unit = "1", min = 1) = 1 "1 for a linear valve, about 50 for equal percentage";
    input Real opening(unit = "1") = 1 "from 0, shut, to 1";
    Outlet outlet(final medium = medium);
    Flow m = inlet.m_flow;
    PressureLoss dp = inlet.p - outlet.p;
  protected
    constant Real leakage = 1e-4 "of a shut valve, so that it never holds back an endless pressure";
    constant PressureLoss laminar = 1 "below this the flow is in proportion to the loss, so that its slope is finite";
    Real share = max(leakage, min(min(opening, 1), rangeability^(opening - 1))) "of Kv";
  equation
    assert(opening < 10, "an opening runs from 0 to 1; for per cent, give its input the unit \"1\" and its column the unit %, "
      + "and limit a controller's output with `min`", AssertionLevel.error);
    m = share*Kv/3600*sqrt(1000*density(medium, outlet.h_outflow)/1e5)*dp/(dp^2 + laminar^2)^0.25;
    inlet.m_flow + outlet.m_flow = 0;
    outlet.h_outflow = inStream(inlet.h_outflow);
  end Valve;

  partial model Sides "The four ports of an exchanger"
    parameter Medium medium_hot, medium_cold;
    Inlet hot_in(final medium = medium_hot), cold_in(final medium = medium_cold);
    Outlet hot_out(final medium = medium_hot), cold_out(final medium = medium_cold);
  protected
    Temperature entering[2] =
      {temperature(medium_hot, inStream(hot_in.h_outflow)), temperature(medium_cold, inStream(cold_in.h_outflow))};
    input Real leaving[2], losses[2];
  equation
    {hot_in.m_flow, cold_in.m_flow} = -{hot_out.m_flow, cold_out.m_flow};
    {hot_in.p, cold_in.p} = {hot_out.p, cold_out.p} + losses;
    {hot_in.h_outflow, cold_in.h_outflow} = {0, 0};
    {hot_out.h_outflow, cold_out.h_outflow} = {enthalpy(medium_hot, leaving[1]), enthalpy(medium_cold, leaving[2])};
  end Sides;

  model Exchanger "PlateExchanger with ports"
    extends Sides(leaving = {T_hot_out, T_cold_out}, losses = {dp_hot, dp_cold});
    extends PlateExchanger(
      final fluid_hot = medium_hot.fluid, final fraction_hot = medium_hot.fraction, final p_hot_in = medium_hot.p,
      final fluid_cold = medium_cold.fluid, final fraction_cold = medium_cold.fraction, final p_cold_in = medium_cold.p,
      final T_hot_in = entering[1], final T_cold_in = entering[2], final m_hot = hot_in.m_flow, final m_cold = cold_in.m_flow);
  end Exchanger;

  model StaticExchanger "StaticPlateExchanger with ports"
    extends Sides(leaving = {T_hot_out, T_cold_out}, losses = {dp_hot, dp_cold});
    extends StaticPlateExchanger(
      final fluid_hot = medium_hot.fluid, final fraction_hot = medium_hot.fraction, final p_hot_in = medium_hot.p,
      final fluid_cold = medium_cold.fluid, final fraction_cold = medium_cold.fraction, final p_cold_in = medium_cold.p,
      final T_hot_in = entering[1], final T_cold_in = entering[2], final m_hot = hot_in.m_flow, final m_cold = cold_in.m_flow);
  end StaticExchanger;
end Pipework;
