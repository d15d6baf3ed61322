// The functions and interfaces of the Modelica Standard Library that greyfit knows, under their standard names.

package Conversions
  import Modelica.Constants.pi;
  function to_degC input Real Kelvin; output Real y = Kelvin - 273.15; end to_degC;
  function from_degC input Real Celsius; output Real y = Celsius + 273.15; end from_degC;
  function to_degF input Real Kelvin; output Real y = (Kelvin - 273.15)*1.8 + 32; end to_degF;
  function from_degF input Real Fahrenheit; output Real y = (Fahrenheit - 32)/1.8 + 273.15; end from_degF;
  function to_degRk input Real Kelvin; output Real y = Kelvin*1.8; end to_degRk;
  function from_degRk input Real Rankine; output Real y = Rankine/1.8; end from_degRk;
  function to_deg input Real radian; output Real y = radian*180/pi; end to_deg;
  function from_deg input Real degree; output Real y = degree*pi/180; end from_deg;
  function to_rpm input Real rs; output Real y = rs*30/pi; end to_rpm;
  function from_rpm input Real rpm; output Real y = rpm*pi/30; end from_rpm;
  function to_kmh input Real ms; output Real y = ms*3.6; end to_kmh;
  function from_kmh input Real kmh; output Real y = kmh/3.6; end from_kmh;
  function to_day input Real s; output Real y = s/86400; end to_day;
  function from_day input Real day; output Real y = day*86400; end from_day;
  function to_hour input Real s; output Real y = s/3600; end to_hour;
  function from_hour input Real hour; output Real y = hour*3600; end from_hour;
  function to_minute input Real s; output Real y = s/60; end to_minute;
  function from_minute input Real minute; output Real y = minute*60; end from_minute;
  function to_litre input Real m3; output Real y = m3*1000; end to_litre;
  function from_litre input Real litre; output Real y = litre/1000; end from_litre;
  function to_Ah input Real Coulomb; output Real y = Coulomb/3600; end to_Ah;
  function from_Ah input Real AmpereHour; output Real y = AmpereHour*3600; end from_Ah;
  function to_Wh input Real Joule; output Real y = Joule/3600; end to_Wh;
  function from_Wh input Real WattHour; output Real y = WattHour*3600; end from_Wh;
  function to_kWh input Real J; output Real y = J/3.6e6; end to_kWh;
  function from_kWh input Real kWh; output Real y = kWh*3.6e6; end from_kWh;
  function to_bar input Real Pa; output Real y = Pa/1e5; end to_bar;
  function from_bar input Real bar; output Real y = bar*1e5; end from_bar;
  function to_gps input Real kgps; output Real y = kgps*1000; end to_gps;
  function from_gps input Real gps; output Real y = gps/1000; end from_gps;
  function to_Hz input Real w; output Real y = w/(2*pi); end to_Hz;
  function from_Hz input Real f; output Real y = f*2*pi; end from_Hz;
  function to_cm2 input Real m2; output Real y = m2*1e4; end to_cm2;
  function from_cm2 input Real cm2; output Real y = cm2/1e4; end from_cm2;
  function to_unit1 input Real r; output Real y = r; end to_unit1;
end Conversions;

function asinh
  input Real u;
  output Real y = noEvent(if u < 0 then -log(sqrt(u^2 + 1) - u) else log(sqrt(u^2 + 1) + u));
end asinh;

function acosh
  input Real u;
  output Real y = log(u + sqrt(u^2 - 1));
end acosh;

function atan3 "The angle of (u2, u1) that is nearest to y0"
  import Modelica.Constants.pi;
  input Real u1, u2, y0 = 0;
  output Real y = atan2(u1, u2) + 2*pi*floor((y0 - atan2(u1, u2))/(2*pi) + 0.5);
end atan3;

function isEqual
  input Real s1, s2, eps = 0;
  output Boolean result = abs(s1 - s2) <= eps;
end isEqual;

package Vectors
  function length
    input Real v[:];
    output Real result = sqrt(v*v);
  end length;

  function norm
    input Real v[:], p = 2;
    output Real result = if p >= Modelica.Constants.inf then max(abs(v)) else sum(abs(v) .^ p)^(1/p);
  end norm;

  function normalize
    input Real v[:], eps = 1e-13;
    output Real result[:] = v/max(length(v), eps);
  end normalize;

  function reverse
    input Real v[:];
    output Real result[:] = v[end:-1:1];
  end reverse;

  function interpolate "Linear between the points, and beyond the outer ones"
    input Real x[:], y[size(x, 1)], xi;
    input Integer iLast = 1;
    output Real yi = y[1];
    output Integer iNew = 1;
  algorithm
    for i in 1:size(x, 1) - 1 loop
      if i == 1 or xi >= x[i] then
        yi := y[i] + (y[i + 1] - y[i])/(x[i + 1] - x[i])*(xi - x[i]);
        iNew := i;
      end if;
    end for;
  end interpolate;
end Vectors;

package Matrices
  function solve
    input Real A[:, size(A, 1)], b[size(A, 1)];
    output Real x[:] = vector(solve2(A, [b]));
  end solve;

  function inv
    input Real A[:, size(A, 1)];
    output Real invA[:, :] = solve2(A, identity(size(A, 1)));
  end inv;

  function solve2 "By Gauss-Jordan elimination with row exchanges"
    input Real A[:, size(A, 1)], B[size(A, 1), :];
    output Real X[size(B, 1), size(B, 2)];
  protected
    Integer n = size(A, 1);
    Real M[:, :] = [A, B];
  algorithm
    for k in 1:n loop
      for i in k + 1:n loop
        if noEvent(abs(M[i, k]) > abs(M[k, k])) then
          M[{k, i}, :] := M[{i, k}, :];
        end if;
      end for;
      M[k, :] := M[k, :]/M[k, k];
      for i in cat(1, 1:k - 1, k + 1:n) loop
        M[i, :] := M[i, :] - M[i, k]*M[k, :];
      end for;
    end for;
    X := M[:, n + 1:end];
  end solve2;

  function trace
    input Real A[:, size(A, 1)];
    output Real result = sum(A[i, i] for i in 1:size(A, 1));
  end trace;
end Matrices;

package Polynomials
  function evaluate "The highest power comes first"
    input Real p[:], u;
    output Real y = 0;
  algorithm
    for coefficient in p loop
      y := y*u + coefficient;
    end for;
  end evaluate;
end Polynomials;

package Interfaces
  connector RealInput = input Real;
  connector RealOutput = output Real;
  connector RealVectorInput = input Real;
  connector RealVectorOutput = output Real;
  connector IntegerInput = input Integer;
  connector IntegerOutput = output Integer;
  connector BooleanInput = input Boolean;
  connector BooleanOutput = output Boolean;
  partial block SO output Real y; end SO;
  partial block SISO input Real u; output Real y; end SISO;
  partial block SI2SO input Real u1, u2; output Real y; end SI2SO;
  partial block MO parameter Integer nout = 1; output Real y[nout]; end MO;
  partial block SIMO parameter Integer nout = 1; input Real u; output Real y[nout]; end SIMO;
  partial block MISO parameter Integer nin = 1; input Real u[nin]; output Real y; end MISO;
  partial block MIMO parameter Integer nin = 1, nout = 1; input Real u[nin]; output Real y[nout]; end MIMO;
end Interfaces;

partial class Icon
end Icon;
