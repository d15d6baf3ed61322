//! Packs turned on their side. Work that goes lane by lane would read one number of each cache line, and a large
//! model's factors would then pass through the first-level cache eight times.

use super::{Cpu, LANES, Pack, flat, flat_mut, packs_for};

type Tile = [Pack; LANES];

/// Room for `count` packs in whole tiles, as [`Lanes::split`] takes them.
pub fn tiles(count: usize) -> Vec<Pack> {
    vec![Pack::ZERO; LANES * packs_for(count)]
}

/// Runs `body`, in which `turn` transposes a tile as quickly as the processor can.
macro_rules! transposing {
    ($cpu:expr, |$turn:ident| $body:expr) => {
        match $cpu.0 {
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V3(simd) => transposing!(@on simd, by_shuffles, $turn, $body),
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V4(simd) => transposing!(@on simd, by_wide_shuffles, $turn, $body),
            _ => {
                let $turn = one_by_one;
                $body
            }
        }
    };
    (@on $simd:expr, $shuffles:ident, $turn:ident, $body:expr) => {{
        let $turn = { #[inline(always)] |tile: &Tile| $shuffles($simd, tile) };
        super::Vector($simd).run(#[inline(always)] || $body)
    }};
}

/// The lanes of some packs, each as a row of its own.
#[derive(Default)]
pub struct Lanes {
    packs: Vec<Pack>,
}

impl Lanes {
    /// For this many packs, all zero.
    pub fn new(count: usize) -> Self {
        Self { packs: tiles(count) }
    }

    #[inline(always)]
    pub fn lane(&self, lane: usize) -> &[f64] {
        flat(self.packs(lane))
    }

    #[inline(always)]
    pub fn packs(&self, lane: usize) -> &[Pack] {
        let tiles = self.packs.len() / LANES;
        &self.packs[lane * tiles..][..tiles]
    }

    #[inline(always)]
    pub fn lane_mut(&mut self, lane: usize) -> &mut [f64] {
        let tiles = self.packs.len() / LANES;
        flat_mut(&mut self.packs[lane * tiles..][..tiles])
    }

    /// Takes the lanes of `packs`, which are a whole number of tiles of eight.
    pub fn split(&mut self, cpu: Cpu, packs: &[Pack]) {
        let tiles = packs.as_chunks::<LANES>().0;
        self.gather::<1, _>(cpu, tiles.len(), |number| move |_| tiles[number]);
    }

    /// Takes the lanes of so many groups of `N` tiles.
    #[inline(always)]
    pub fn gather<const N: usize, F: Fn(usize) -> Tile>(&mut self, cpu: Cpu, count: usize, group: impl Fn(usize) -> F) {
        self.packs.resize(LANES * N * count, Pack::ZERO);
        let mut rest = self.packs.as_chunks_mut::<N>().0;
        let mut rows: [&mut [[Pack; N]]; LANES] =
            std::array::from_fn(|_| rest.split_off_mut(..count).unwrap_or_default());
        transposing!(cpu, |turn| {
            for number in 0..count {
                let tiles = group(number);
                for k in 0..N {
                    for (row, turned) in rows.iter_mut().zip(turn(&tiles(k))) {
                        row[number][k] = turned;
                    }
                }
            }
        });
    }

    /// The reverse of [`Lanes::split`].
    pub fn join(&self, cpu: Cpu, packs: &mut [Pack]) {
        let tiles = packs.as_chunks_mut::<LANES>().0;
        let count = tiles.len();
        transposing!(cpu, |turn| {
            for (number, tile) in tiles.iter_mut().enumerate() {
                let mut rows = [Pack::ZERO; LANES];
                for (lane, row) in rows.iter_mut().enumerate() {
                    *row = self.packs[lane * count + number];
                }
                *tile = turn(&rows);
            }
        });
    }
}

fn one_by_one(tile: &Tile) -> Tile {
    std::array::from_fn(|lane| Pack(std::array::from_fn(|row| tile[row].0[lane])))
}

/// The compiler does not find these shuffles by itself.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn by_shuffles(pulp::x86::V3 { avx, .. }: pulp::x86::V3, tile: &Tile) -> Tile {
    type Halves = [[std::arch::x86_64::__m256d; 2]; LANES];
    let from: Halves = bytemuck::cast(*tile);
    let mut to = from;
    for quarter in 0..4 {
        let (across, down) = (quarter / 2, quarter % 2);
        let row = |k: usize| from[4 * down + k][across];
        let (even, odd) = (avx._mm256_unpacklo_pd(row(0), row(1)), avx._mm256_unpackhi_pd(row(0), row(1)));
        let (next_even, next_odd) = (avx._mm256_unpacklo_pd(row(2), row(3)), avx._mm256_unpackhi_pd(row(2), row(3)));
        to[4 * across][down] = avx._mm256_permute2f128_pd::<0x20>(even, next_even);
        to[4 * across + 1][down] = avx._mm256_permute2f128_pd::<0x20>(odd, next_odd);
        to[4 * across + 2][down] = avx._mm256_permute2f128_pd::<0x31>(even, next_even);
        to[4 * across + 3][down] = avx._mm256_permute2f128_pd::<0x31>(odd, next_odd);
    }
    bytemuck::cast(to)
}

/// Pairs of rows trade single numbers, and then twice their pairs of numbers.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn by_wide_shuffles(pulp::x86::V4 { avx512f, .. }: pulp::x86::V4, tile: &Tile) -> Tile {
    let mut rows: [std::arch::x86_64::__m512d; LANES] = bytemuck::cast(*tile);
    for distance in [1, 2, 4] {
        for pair in 0..LANES / 2 {
            let first = pair / distance * 2 * distance + pair % distance;
            let (a, b) = (rows[first], rows[first + distance]);
            (rows[first], rows[first + distance]) = match distance {
                1 => (avx512f._mm512_unpacklo_pd(a, b), avx512f._mm512_unpackhi_pd(a, b)),
                _ => (avx512f._mm512_shuffle_f64x2::<0x88>(a, b), avx512f._mm512_shuffle_f64x2::<0xDD>(a, b)),
            };
        }
    }
    bytemuck::cast(rows)
}
