// Two second-order reactions: the first makes b from a, and in the second a uses b up. With r = k2/k1 the solution is
//
//     a(t) = a0/(1 + k1*a0*t)        b(t) = (b0 + a0/(1 - r))*(a(t)/a0)^r - a(t)/(1 - r)

partial model Reactions
  parameter Real k1 = 0.3 "rate at which a turns into b";
  parameter Real k2 = 0.1 "rate at which a uses up b";
  output Real a "concentration";
  output Real b "concentration";
equation
  der(a) = -k1*a^2;
  der(b) = k1*a^2 - k2*a*b;
end Reactions;

model KnownStart "Two reactions, from known concentrations"
  extends Reactions(a(start = 2, fixed = true), b(start = 0.25, fixed = true));
end KnownStart;

model UnknownStart "Two reactions, from concentrations that are to be estimated"
  extends Reactions(a(start = 1, fixed = false), b(start = 1, fixed = false));
end UnknownStart;
