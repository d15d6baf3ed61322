//! A graph compiled to a tape, run over many time points at once with SIMD.
