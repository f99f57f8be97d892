//! Which of a commit's edits give a field its new value. It knows edits only by their numbers.

use std::collections::{BTreeMap, BTreeSet};

use super::renders::Spent;

/// Past this many edits, files that alone change nothing are set aside.
const FEW_EDITS: usize = 16;
/// Past this many, a field's suspects are narrowed down by halves, and not each tried alone.
const MOST_TRIED_ALONE: usize = 32;

type Chosen = BTreeSet<usize>;
/// The fields' values with these edits. `None` if that does not render.
type Render<'a> = dyn FnMut(&Chosen) -> Result<Option<Vec<u64>>, Spent> + 'a;

#[derive(Debug, PartialEq)]
pub enum Answer {
    /// It is enough, and needed.
    Single(usize),
    /// None can be dropped.
    Together(Vec<usize>),
    /// Each would do, unless there is a reason to doubt.
    OneOf(Vec<usize>, Option<&'static str>),
}

pub struct Search<'a> {
    /// Of each edit.
    files: Vec<usize>,
    before: &'a [u64],
    after: &'a [u64],
    render: &'a mut Render<'a>,
    known: BTreeMap<Chosen, Option<Vec<u64>>>,
}

impl<'a> Search<'a> {
    pub fn new(files: Vec<usize>, [before, after]: [&'a [u64]; 2], render: &'a mut Render<'a>) -> Self {
        let known =
            [(Chosen::new(), Some(before.into())), ((0..files.len()).collect(), Some(after.into()))].into();
        Self { files, before, after, render, known }
    }

    /// Those with few suspects go first, so that one long file does not use up the renders of all.
    pub fn explain(mut self, fields: &[usize]) -> Vec<(usize, Answer)> {
        let mut open = Vec::from_iter(fields.iter().map(|field| (*field, self.suspects(*field))));
        open.sort_by_key(|(_, suspects)| {
            suspects.as_ref().ok().map(Vec::len).filter(|count| *count > 0).unwrap_or(usize::MAX)
        });
        let answer = |(field, suspects): (usize, Result<Vec<usize>, Spent>)| {
            let answer = suspects.and_then(|suspects| self.explain_one(field, &suspects));
            (
                field,
                answer.unwrap_or_else(|Spent| {
                    Answer::OneOf(Vec::from_iter(self.smallest(field)), Some(Spent::REASON))
                }),
            )
        };
        open.into_iter().map(answer).collect()
    }

    fn all(&self) -> Chosen {
        (0..self.files.len()).collect()
    }

    fn by_file(&self, edits: &Chosen) -> Vec<Chosen> {
        let edits = Vec::from_iter(edits.iter().copied());
        edits
            .chunk_by(|one, next| self.files[*one] == self.files[*next])
            .map(|own| own.iter().copied().collect())
            .collect()
    }

    fn value(&mut self, field: usize, chosen: &Chosen) -> Result<Option<u64>, Spent> {
        if !self.known.contains_key(chosen) {
            let values = (self.render)(chosen)?;
            self.known.insert(chosen.clone(), values);
        }
        Ok(self.known[chosen].as_ref().map(|values| values[field]))
    }

    /// `None` if that does not render.
    fn gives(&mut self, field: usize, chosen: &Chosen) -> Result<Option<bool>, Spent> {
        Ok(self.value(field, chosen)?.map(|value| value == self.after[field]))
    }

    /// Those that are worth trying alone.
    fn suspects(&mut self, field: usize) -> Result<Vec<usize>, Spent> {
        let mut suspects = Vec::new();
        for of_file in self.by_file(&self.all()) {
            if self.files.len() <= FEW_EDITS || self.value(field, &of_file)? != Some(self.before[field]) {
                suspects.extend(of_file);
            }
        }
        Ok(suspects)
    }

    fn smallest(&self, field: usize) -> Chosen {
        let giving = self
            .known
            .iter()
            .filter(|(_, values)| values.as_ref().is_some_and(|it| it[field] == self.after[field]));
        giving.map(|(chosen, _)| chosen).min_by_key(|chosen| chosen.len()).cloned().unwrap_or_default()
    }

    fn explain_one(&mut self, field: usize, suspects: &[usize]) -> Result<Answer, Spent> {
        let mut sufficient = Vec::new();
        for edit in suspects.iter().filter(|_| suspects.len() <= MOST_TRIED_ALONE) {
            sufficient.extend((self.gives(field, &[*edit].into())? == Some(true)).then_some(*edit));
        }
        if sufficient.len() > 1 {
            return Ok(Answer::OneOf(sufficient, None));
        }
        let group = Vec::from_iter(self.shrink(field, self.smallest(field))?);
        let [edit] = group[..] else {
            return Ok(if group.is_empty() { Answer::OneOf(group, None) } else { Answer::Together(group) });
        };
        let rest = &self.all() - &[edit].into();
        let with_it = |others: Chosen| Vec::from_iter([edit].into_iter().chain(others));
        Ok(match self.gives(field, &rest)? {
            Some(false) => Answer::Single(edit),
            Some(true) => {
                let others = self.shrink(field, rest)?;
                let doubt =
                    (others.len() > 1).then_some("the first would do, and so would the others together");
                Answer::OneOf(with_it(others), doubt)
            }
            None => Answer::OneOf(
                with_it(rest),
                Some("the first is enough, but the commit does not render without it"),
            ),
        })
    }

    /// Drops files, then edits, while the value stays.
    fn shrink(&mut self, field: usize, mut group: Chosen) -> Result<Chosen, Spent> {
        loop {
            let size = group.len();
            self.drop_parts(field, &mut group, |search, group| search.by_file(group))?;
            let stuck = self.drop_parts(field, &mut group, |_, group| {
                group.iter().map(|edit| [*edit].into()).collect()
            })?;
            // An `if` renders only with its `end`, and so can be dropped only with it.
            let pairs = stuck
                .iter()
                .enumerate()
                .flat_map(|(at, one)| stuck[..at].iter().map(move |other| one | other));
            for part in [stuck.iter().flatten().copied().collect()].into_iter().chain(pairs) {
                self.try_without(field, &mut group, &part)?;
            }
            if group.len() == size {
                return Ok(group);
            }
        }
    }

    /// Tries many parts at once before it tries each. Returns those without which nothing renders.
    fn drop_parts(
        &mut self,
        field: usize,
        group: &mut Chosen,
        parts_of: impl Fn(&Self, &Chosen) -> Vec<Chosen>,
    ) -> Result<Vec<Chosen>, Spent> {
        let mut at_once = parts_of(self, group).len() / 2;
        while at_once > 1 {
            for some in parts_of(self, group).chunks(at_once) {
                self.try_without(field, group, &some.iter().flatten().copied().collect())?;
            }
            at_once = at_once.min(parts_of(self, group).len()) / 2;
        }
        let mut stuck = Vec::new();
        for part in parts_of(self, group) {
            stuck.extend(self.try_without(field, group, &part)?.is_none().then_some(part));
        }
        Ok(stuck)
    }

    fn try_without(
        &mut self,
        field: usize,
        group: &mut Chosen,
        part: &Chosen,
    ) -> Result<Option<bool>, Spent> {
        let rest = &*group - part;
        let gives = self.gives(field, &rest)?;
        if gives == Some(true) {
            *group = rest;
        }
        Ok(gives)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `gives` says whether some edits give the value, or `None` if they do not render. With the number of renders.
    fn answer(
        files: &[usize],
        budget: usize,
        gives: impl Fn(&dyn Fn(usize) -> bool) -> Option<bool>,
    ) -> (Answer, usize) {
        let mut count = 0;
        let mut render = |chosen: &Chosen| {
            count += 1;
            if count > budget {
                Err(Spent)
            } else {
                Ok(gives(&|edit| chosen.contains(&edit)).map(|it| vec![it.into()]))
            }
        };
        let (_, answer) = Search::new(files.into(), [&[0], &[1]], &mut render).explain(&[0]).remove(0);
        (answer, count)
    }

    #[test]
    fn a_pair_that_renders_only_whole_is_never_blamed() {
        let balanced = |has: &dyn Fn(usize) -> bool| has(0) == has(3);
        assert_eq!(answer(&[0, 0, 0, 0], 100, |has| balanced(has).then(|| has(1))).0, Answer::Single(1));
        assert_eq!(
            answer(&[0, 0, 0, 0], 100, |has| balanced(has).then(|| has(1) && has(2))).0,
            Answer::Together(vec![1, 2])
        );
    }

    #[test]
    fn an_edit_is_named_alone_only_if_it_is_enough_and_needed() {
        assert_eq!(answer(&[0, 1, 2], 100, |has| Some(has(0) || has(2))).0, Answer::OneOf(vec![0, 2], None));
        let (alternatives, _) = answer(&[0, 1, 2, 3], 100, |has| Some(has(2) || (has(0) && has(1))));
        assert!(matches!(alternatives, Answer::OneOf(edits, Some(_)) if edits == [2, 0, 1]));
        let (unchecked, _) = answer(&[0, 1], 100, |has| (has(0) || !has(1)).then(|| has(0)));
        assert!(matches!(unchecked, Answer::OneOf(edits, Some(_)) if edits == [0, 1]));
    }

    #[test]
    fn a_file_that_alone_changes_nothing_can_still_be_part_of_the_cause() {
        let files = Vec::from_iter((0..40).map(|edit| edit / 4));
        assert_eq!(answer(&files, 100, |has| Some(has(5) && has(33))).0, Answer::Together(vec![5, 33]));
    }

    #[test]
    fn one_edit_among_thousands_is_found_and_a_spent_budget_names_none_for_certain() {
        let (found, renders) = answer(&[0; 4000], 100, |has| Some(has(1234)));
        assert_eq!((found, renders < 40), (Answer::Single(1234), true));
        let (spent, _) = answer(&[0; 4000], 5, |has| Some(has(1234)));
        assert!(matches!(spent, Answer::OneOf(edits, Some(Spent::REASON)) if edits.contains(&1234)));
    }

    /// Every way in which up to four edits can give a value, where more edits never take it away.
    #[test]
    fn each_answer_agrees_with_trying_every_subset() {
        let is_monotone = |table: u32| {
            (0..16).all(|set| (0..4).all(|edit| table >> set & 1 <= table >> (set | 1 << edit) & 1))
        };
        for table in (0..1 << 16).filter(|table| table & 1 == 0 && table >> 15 == 1 && is_monotone(*table)) {
            let gives = |set: u32| table >> set & 1 == 1;
            let set_of = |edits: &[usize]| edits.iter().fold(0, |set, edit| set | 1 << edit);
            match answer(&[0, 0, 1, 2], 100, |has| {
                Some(gives((0..4).filter(|it| has(*it)).fold(0, |set, it| set | 1 << it)))
            })
            .0
            {
                Answer::Single(edit) => assert!(gives(1 << edit) && !gives(15 ^ 1 << edit)),
                Answer::Together(edits) => {
                    assert!(gives(set_of(&edits)) && edits.iter().all(|it| !gives(set_of(&edits) ^ 1 << it)))
                }
                Answer::OneOf(edits, None) => {
                    assert!(edits.len() > 1 && edits.iter().all(|edit| gives(1 << edit)))
                }
                Answer::OneOf(edits, Some(_)) => assert!(gives(1 << edits[0]) && gives(set_of(&edits[1..]))),
            }
        }
    }
}
