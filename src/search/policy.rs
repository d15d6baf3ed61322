//! What to do next, as a pure function of what the search has met. It spends in proportion to doubt.
//!
//! The evidence for the best point is the number of independent starts that have reached it. Two are enough where
//! nothing speaks against it, and each ground for doubt asks for more.

/// A way to make an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// The best point's own method again, from at least about as far from it as the guess was.
    Confirm,
    /// The relaxed stage in its two forms: collocation with the hidden states held loosely or tightly, or for a model with
    /// events a filter, and then shooting at once or on ever more of the record.
    Loose,
    Tight,
    /// Single shooting from a fresh start.
    Restart,
    /// Single shooting on ever more of the record, which keeps a phase from running away.
    Horizon,
    /// Single shooting from near one of the best points.
    Hop,
}

impl Way {
    pub const ALL: [Self; 6] = [Self::Confirm, Self::Loose, Self::Tight, Self::Restart, Self::Horizon, Self::Hop];
}

/// What one way has cost and brought.
#[derive(Clone, Copy, Debug, Default)]
pub struct Record {
    pub attempts: usize,
    pub effort: f64,
    /// Its attempts that reached the best point or improved on their own.
    pub successes: usize,
    /// What its first attempt should cost. `None` if it cannot serve this problem.
    pub first_effort: Option<f64>,
}

/// The grounds for doubting a point.
#[derive(Clone, Copy, Debug, Default)]
pub struct Doubt {
    /// The largest share of an output's variance that is left and is not noise.
    pub room: f64,
    /// The largest factor by which a guess was off. The worse the guess, the more space it leaves open.
    pub guess_error: f64,
    /// Most guesses were zero, which says nothing of how far to look.
    pub unguessed: bool,
    /// It is no minimum, or a parameter has no effect there or has run off along a valley, or the solution sticks as with
    /// dry friction and leaves a pattern. Failures agree with each other in such places.
    pub adrift: bool,
    /// The model is static, so its attempts cost next to nothing, and neighbouring residuals are alike beyond chance.
    pub wrong_curve: bool,
    /// Every state is measured and only noise is left, so no other point can fit much better.
    pub complete: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Situation {
    pub unknowns: usize,
    pub thorough: bool,
    /// The record is an excerpt, and another is at hand if the guess leads to no sound fit on this one.
    pub hasty: bool,
    pub attempts: usize,
    /// Those since the best point was found.
    pub fruitless: usize,
    /// In about nanoseconds of one core.
    pub effort: f64,
    /// `None` until the model has been solved somewhere.
    pub best: Option<Doubt>,
    /// Whether the unknowns that make false minima have been scanned at the best point.
    pub scanned: bool,
    /// The independent starts that reached it.
    pub agreeing: usize,
    /// The other minima that fit about as well; all of them, if it is suspect.
    pub rivals: usize,
    /// Whether some lineage is still worth a hop.
    pub can_hop: bool,
    /// In the order of [`Way::ALL`].
    pub records: [Record; 6],
}

impl Situation {
    /// Whether nothing that could be called a fit has been found.
    pub fn is_poor(&self) -> bool {
        self.best.is_none_or(|doubt| doubt.room > POOR)
    }

    /// Whether the best point may be only the best of the failures, however far ahead of the others it is: a part of the
    /// model lies idle, and something is left for it to explain.
    pub fn is_suspect(&self) -> bool {
        self.best.is_some_and(|doubt| doubt.adrift && doubt.room > 0.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decision {
    FromGuess,
    Scan,
    /// So many attempts, side by side.
    Attempt(Way, usize),
    Confirmed,
    GiveUp,
}

/// About a minute, and what `thorough` multiplies that, the patience and the starts that must agree by.
const MOST_EFFORT: f64 = 6e10;
const THOROUGH: usize = 10;
/// Some 5 ms, which nobody notices, and in which a small model makes fifty attempts. Where a better fit may exist, a search
/// goes on for so long, however many starts agree.
const TRIFLE: f64 = 5e6;
/// The attempts after which a model that could never be solved is given up.
const UNSOLVABLE: usize = 24;
/// The fruitless attempts after which the search gives up: so many, and so many times the cube of the unknowns.
const PATIENCE: (usize, usize) = (40, 2);
const FEWEST_AGREEING: usize = 2;
/// One more start must agree for each factor of this in the guess's error, up to so many.
const GUESS_FACTOR: f64 = 4.0;
const MOST_FOR_GUESS: f64 = 3.0;
/// The room of a fit with a pattern left in it, and of one that is hardly a fit. Each asks for so many more.
pub const PATTERNED: f64 = 0.05;
const POOR: f64 = 0.5;
const FOR_ROOM: [(f64, usize); 2] = [(PATTERNED, 1), (POOR, 4)];
const FOR_ADRIFT: usize = 2;
/// Rivals ask for one more, and for this power of their number: where many are seen, many are still unseen.
const FOR_RIVALS: f64 = 1.5;
/// No doubt asks for more starts than these. A better minimum that drew a tenth as many would have been met nine times
/// in ten.
const MOST_AGREEING: usize = 24;
/// A way is tried once if it costs less than this many times what the others have had.
const FIRST_TRY: f64 = 16.0;
/// Collocation needs the least of a guess, so where shooting has found no fit it may cost this many times more again.
const HEAD_START: f64 = 8.0;
/// Once there is a fit, its effort counts this many times: it has two ways, and each attempt costs several descents.
const HANDICAP: f64 = 3.0;
/// A way runs half as many attempts at once as it has had, up to this number.
const WIDEST: usize = 16;

pub fn next(now: &Situation) -> Decision {
    let times = if now.thorough { THOROUGH } else { 1 };
    let patience = times * (PATIENCE.0 + PATIENCE.1 * now.unknowns.pow(3));
    let needed = now.best.map_or(usize::MAX, |doubt| times * agreeing_needed(&doubt, now.rivals));
    let disagreeing = now.fruitless.saturating_sub(now.agreeing.saturating_sub(1));
    let poor = now.is_poor();
    let may_be_bettered = now.is_suspect() || now.best.is_some_and(|doubt| doubt.wrong_curve);
    let is_hurried = may_be_bettered && now.effort < TRIFLE && now.fruitless < patience;
    match now.best {
        None if now.attempts == 0 => Decision::FromGuess,
        best if now.hasty && now.attempts == 1 && (poor || best.is_some_and(|doubt| doubt.adrift)) => Decision::GiveUp,
        None if now.attempts >= UNSOLVABLE => Decision::GiveUp,
        _ if now.scanned && now.agreeing >= needed && !is_hurried => Decision::Confirmed,
        _ if now.effort > times as f64 * MOST_EFFORT || now.fruitless >= patience => Decision::GiveUp,
        Some(_) if !now.scanned => Decision::Scan,
        // Starts around a plateau or a failure would agree with it, and say nothing.
        Some(Doubt { adrift: false, unguessed: false, .. })
            if !poor && now.agreeing < needed && !now.thorough && disagreeing <= now.agreeing =>
        {
            Decision::Attempt(Way::Confirm, (needed - now.agreeing).min(now.agreeing + 1))
        }
        _ => most_deserving(now, poor),
    }
}

fn agreeing_needed(doubt: &Doubt, rivals: usize) -> usize {
    if doubt.complete && !doubt.adrift {
        return FEWEST_AGREEING;
    }
    let for_guess = doubt.guess_error.log(GUESS_FACTOR).min(MOST_FOR_GUESS) as usize;
    let for_room: usize = FOR_ROOM.iter().filter(|(room, _)| doubt.room > *room).map(|(_, more)| more).sum();
    let for_rivals = rivals.min(1) + (rivals as f64).powf(FOR_RIVALS) as usize;
    let for_adrift = if doubt.adrift { FOR_ADRIFT } else { 0 };
    MOST_AGREEING.min(FEWEST_AGREEING + for_guess + for_room + for_rivals + for_adrift)
}

/// The way that will have had the least effort for the root of its successes. A dear or useless one is seldom tried,
/// and a lucky one cannot starve the others.
fn most_deserving(now: &Situation, poor: bool) -> Decision {
    let claim = |(way, record): (Way, &Record)| {
        let first = record.first_effort.filter(|_| way != Way::Confirm && (way != Way::Hop || now.can_hop))?;
        let handicap = if !poor && matches!(way, Way::Loose | Way::Tight) { HANDICAP } else { 1.0 };
        let effort = match record.attempts as f64 {
            0.0 if poor && way == Way::Loose => first / FIRST_TRY / HEAD_START,
            0.0 => first / FIRST_TRY,
            attempts => record.effort * (1.0 + attempts.recip()),
        };
        Some((
            handicap * effort / (1.0 + record.successes as f64).sqrt(),
            Decision::Attempt(way, (record.attempts / 2).clamp(1, WIDEST)),
        ))
    };
    let claims = Way::ALL.into_iter().zip(&now.records).filter_map(claim);
    claims.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(Decision::GiveUp, |(_, decision)| decision)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOUND: Doubt =
        Doubt { room: 0.01, guess_error: 2.0, unguessed: false, adrift: false, wrong_curve: false, complete: false };

    #[test]
    fn each_ground_for_doubt_asks_for_more_agreement() {
        for (doubt, rivals, needed) in [
            (SOUND, 0, 2),
            (Doubt { guess_error: 5.0, ..SOUND }, 0, 3),
            (Doubt { guess_error: 1e9, ..SOUND }, 0, 5),
            (Doubt { room: 0.1, ..SOUND }, 0, 3),
            (Doubt { room: 0.9, ..SOUND }, 0, 7),
            (Doubt { adrift: true, ..SOUND }, 0, 4),
            (SOUND, 1, 4),
            (SOUND, 7, 21),
            (SOUND, 100, 24),
            (Doubt { guess_error: 100.0, complete: true, ..SOUND }, 3, 2),
            (Doubt { adrift: true, complete: true, ..SOUND }, 0, 4),
        ] {
            assert_eq!(agreeing_needed(&doubt, rivals), needed, "{doubt:?} with {rivals} rivals");
        }
    }

    #[test]
    fn decisions_follow_the_table() {
        let untried = Record { first_effort: Some(1e6), ..Record::default() };
        let first = Situation {
            unknowns: 3,
            attempts: 1,
            best: Some(SOUND),
            scanned: true,
            agreeing: 1,
            can_hop: true,
            records: [untried; 6],
            ..Situation::default()
        };
        let poor = Situation { best: Some(Doubt { room: 0.9, ..SOUND }), ..first };
        let real = Situation { best: Some(Doubt { room: 0.1, guess_error: 5.0, ..SOUND }), ..first };
        let suspect = Situation { best: Some(Doubt { adrift: true, ..SOUND }), agreeing: 9, ..first };
        let with = |change: fn(Way) -> Record| Situation { records: Way::ALL.map(change), ..poor };
        fn tried(effort: f64, successes: usize) -> Record {
            Record { attempts: 8, effort, successes, first_effort: Some(1e6) }
        }
        for (now, decision) in [
            (Situation::default(), Decision::FromGuess),
            (Situation { scanned: false, ..first }, Decision::Scan),
            (Situation { scanned: false, agreeing: 9, ..first }, Decision::Scan),
            (first, Decision::Attempt(Way::Confirm, 1)),
            (Situation { hasty: true, ..first }, Decision::Attempt(Way::Confirm, 1)),
            (Situation { hasty: true, ..poor }, Decision::GiveUp),
            (Situation { agreeing: 2, fruitless: 1, ..first }, Decision::Confirmed),
            (Situation { agreeing: 2, fruitless: 1, thorough: true, ..first }, Decision::Attempt(Way::Restart, 1)),
            (Situation { fruitless: 1, ..first }, Decision::Attempt(Way::Confirm, 1)),
            (Situation { fruitless: 2, ..first }, Decision::Attempt(Way::Restart, 1)),
            (poor, Decision::Attempt(Way::Loose, 1)),
            (Situation { best: Some(Doubt { adrift: true, ..SOUND }), ..first }, Decision::Attempt(Way::Restart, 1)),
            (suspect, Decision::Attempt(Way::Restart, 1)),
            (
                Situation { best: Some(Doubt { wrong_curve: true, ..SOUND }), ..suspect },
                Decision::Attempt(Way::Restart, 1),
            ),
            (Situation { effort: 3e7, ..suspect }, Decision::Confirmed),
            (Situation { fruitless: 94, ..suspect }, Decision::Confirmed),
            (Situation { best: Some(Doubt { adrift: true, room: 0.0, ..SOUND }), ..suspect }, Decision::Confirmed),
            (Situation { best: Some(Doubt { unguessed: true, ..SOUND }), ..first }, Decision::Attempt(Way::Restart, 1)),
            // A real record: a pattern is left, and as long as most attempts agree they stay cheap.
            (Situation { agreeing: 2, fruitless: 3, ..real }, Decision::Attempt(Way::Confirm, 2)),
            (Situation { agreeing: 2, fruitless: 4, ..real }, Decision::Attempt(Way::Restart, 1)),
            (Situation { agreeing: 4, fruitless: 3, ..real }, Decision::Confirmed),
            (Situation { fruitless: 94, ..poor }, Decision::GiveUp),
            (Situation { effort: 7e10, ..poor }, Decision::GiveUp),
            (Situation { effort: 7e10, thorough: true, ..poor }, Decision::Attempt(Way::Loose, 1)),
            (Situation { best: None, attempts: 5, ..first }, Decision::Attempt(Way::Loose, 1)),
            (Situation { best: None, attempts: 24, ..first }, Decision::GiveUp),
            // The way that succeeds gets the effort, and collocation of a large model waits its turn.
            (with(|way| tried(1e7, if way == Way::Hop { 3 } else { 0 })), Decision::Attempt(Way::Hop, 4)),
            (
                Situation { can_hop: false, ..with(|way| tried(1e7, if way == Way::Hop { 3 } else { 0 })) },
                Decision::Attempt(Way::Loose, 4),
            ),
            (
                Situation {
                    best: Some(Doubt { adrift: true, ..SOUND }),
                    ..with(|way| tried(if way == Way::Loose { 5e6 } else { 1e7 }, 0))
                },
                Decision::Attempt(Way::Restart, 4),
            ),
            (
                with(|way| match way {
                    Way::Loose | Way::Tight => Record { first_effort: Some(1e10), ..Record::default() },
                    _ => tried(1e7, 0),
                }),
                Decision::Attempt(Way::Restart, 4),
            ),
        ] {
            assert_eq!(next(&now), decision, "{now:?}");
        }
    }
}
