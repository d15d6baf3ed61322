//! Liquid water after IAPWS, as expressions that models can call.
