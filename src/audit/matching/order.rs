//! Narrows the candidates for one object's changes by each other: an entry makes at most one change, and changes are
//! made in the order of their requests.

use std::collections::HashSet;

use super::fit::Candidate;

/// `sets` are in the order of the changes.
pub fn narrow(sets: &mut [&mut Vec<Candidate>]) {
    let overlap = |one: &&mut Vec<Candidate>, next: &&mut Vec<Candidate>| {
        one.iter().any(|own| next.iter().any(|it| it.at == own.at))
    };
    let mut sets = Vec::from_iter(sets.iter_mut().filter(|set| !set.is_empty()).map(|set| &mut **set));
    for run in sets.chunk_by_mut(overlap).filter(|run| run.len() > 1) {
        match consistent(run.iter().map(|set| set.to_vec()).collect()) {
            Some(narrowed) => run.iter_mut().zip(narrowed).for_each(|(set, narrowed)| **set = narrowed),
            // The log lacks an entry, and nothing says which change was that one's.
            None => run.iter_mut().for_each(|set| set.retain(|it| it.entry.version.is_some())),
        }
    }
}

fn consistent(mut sets: Vec<Vec<Candidate>>) -> Option<Vec<Vec<Candidate>>> {
    let can_precede =
        |one: &Candidate, next: &Candidate| one.at != next.at && one.entry.received <= next.entry.completed;
    let size = |sets: &[Vec<Candidate>]| sets.iter().map(Vec::len).sum::<usize>();
    loop {
        let before = size(&sets);
        for at in (1..sets.len()).chain((1..sets.len()).rev()) {
            let [one, next] = sets.get_disjoint_mut([at - 1, at]).ok()?;
            next.retain(|own| one.iter().any(|earlier| can_precede(earlier, own)));
            one.retain(|own| next.iter().any(|later| can_precede(own, later)));
        }
        let mut taken = HashSet::new();
        for set in &sets {
            if set.is_empty() || (set.len() == 1 && !taken.insert(set[0].at)) {
                return None;
            }
        }
        sets.iter_mut().filter(|set| set.len() > 1).for_each(|set| set.retain(|it| !taken.contains(&it.at)));
        if size(&sets) == before {
            return Some(sets);
        }
    }
}
