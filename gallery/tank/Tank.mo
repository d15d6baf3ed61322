model Tank "A tank that a pump fills and a hole drains"
  parameter Real area(unit = "m2", min = 0) = 1 "cross-section of the tank";
  parameter Real hole(unit = "m2", min = 0) = 1e-3 "effective area of the hole";
  constant Real g(unit = "m/s2") = 9.81;
  input Real inflow(unit = "m3/s") "from the pump";
  output Real level(unit = "m", min = 0, start = 1) "not fixed, so its first value is estimated too";
equation
  area*der(level) = inflow - hole*sqrt(2*g*level);
end Tank;
