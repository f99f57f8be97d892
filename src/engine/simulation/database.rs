//! A database that loses writes and their answers, and lets some land late.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use wherefore_model::leadership::{Lease, Position, Terms};
use wherefore_model::provider::lock;
use wherefore_model::{Digest, Error, Result, Seq};
use wherefore_store::mirror::{Commit, Database, Page, Rewrite, Term, Write};

use super::fault_rates::chance;

#[derive(Default)]
pub struct SimDatabase(pub Mutex<Tables>);

#[derive(Default)]
pub struct Tables {
    /// With no commits.
    pub journal: Page,
    commits: BTreeMap<Seq, Commit>,
    snapshots: Vec<(Digest, Commit)>,
    ended: Vec<Position>,
    /// With the head when each was sealed.
    sealed: BTreeMap<String, (String, Seq)>,
    cursors: BTreeMap<String, Vec<u8>>,
    /// Each with its term.
    in_transit: Vec<(u64, Write)>,
    /// Of each write's going wrong.
    pub fault_rate: f64,
    pub reached: BTreeMap<&'static str, usize>,
}

impl Tables {
    pub fn count(&mut self, situation: &'static str) {
        *self.reached.entry(situation).or_default() += 1;
    }

    fn position(&self) -> Position {
        Position { term: self.journal.lease.term, process: String::new(), event: self.journal.head.seq }
    }

    /// Returns the new term.
    pub fn claim(&mut self) -> u64 {
        let in_transit = std::mem::take(&mut self.in_transit);
        let (before, after): (Vec<_>, Vec<_>) = in_transit.into_iter().partition(|_| fastrand::bool());
        for (term, write) in before {
            if self.apply(term, write) {
                self.count("late write");
            }
        }
        self.ended.push(self.position());
        self.journal.lease.term += 1;
        for (term, write) in after {
            assert!(!self.apply(term, write));
        }
        self.journal.lease.term
    }

    fn apply(&mut self, term: u64, write: Write) -> bool {
        let journal = &mut self.journal;
        match write {
            _ if term != journal.lease.term => return false,
            Write::Append(commit, history) => {
                assert_eq!(commit.after, journal.head, "the leader is not at the database's head");
                journal.head = commit.head;
                journal.history.extend(history);
                self.commits.insert(commit.head.seq, commit);
            }
            Write::Seal(values) => self
                .sealed
                .extend(values.into_iter().map(|(token, value)| (token, (value, journal.head.seq)))),
            Write::RemoveSealed(tokens) => {
                self.sealed.retain(|token, _| !tokens.contains(token));
                journal.generation += 1;
            }
            Write::Cursors(files) => {
                for (name, content) in files {
                    self.cursors.remove(name);
                    self.cursors.extend(content.map(|content| (name.into(), content)));
                }
                journal.cursors_version += 1;
            }
            Write::StageSnapshot(hash, parts) => self.snapshots.push((hash, parts)),
            Write::Rewrite(rewrite) => {
                let Rewrite { start: Some(start), commits, .. } = *rewrite else {
                    panic!("only compactions are simulated")
                };
                (journal.start, journal.generation) = (Some(start), journal.generation + 1);
                self.commits.retain(|last, _| *last > start.after.seq);
                self.commits.extend(commits.into_iter().map(|commit| (commit.head.seq, commit)));
                self.snapshots.retain(|(hash, _)| *hash == start.snapshot.hash);
            }
            Write::StageCommit(_) | Write::Activate => panic!("no history moves in"),
        }
        true
    }
}

impl Database for SimDatabase {
    fn page(&self, after: Seq) -> Result<Option<Page>> {
        let tables = lock(&self.0);
        let commits = tables.commits.range(after + 1..).take(fastrand::usize(1..40));
        let commits = Vec::from_iter(commits.map(|(_, commit)| commit.clone()));
        let is_theirs =
            |head: Seq| commits.iter().any(|commit| (commit.after.seq..commit.head.seq).contains(&head));
        let tokens = tables.sealed.iter().filter(|(_, (_, head))| is_theirs(*head));
        Ok(Some(Page {
            tokens: tokens.map(|(token, _)| token.clone()).collect(),
            commits,
            ..tables.journal.clone()
        }))
    }

    fn snapshot(&self, hash: Digest, after: Seq) -> Result<Option<Commit>> {
        let tables = lock(&self.0);
        Ok(tables
            .snapshots
            .iter()
            .find(|(own, parts)| *own == hash && parts.head.seq > after)
            .map(|it| it.1.clone()))
    }

    fn stand_ins(&self) -> Result<BTreeMap<Seq, Vec<u8>>> {
        Ok(BTreeMap::new())
    }

    fn tokens(&self) -> Result<Vec<String>> {
        Ok(lock(&self.0).sealed.keys().cloned().collect())
    }

    fn sealed(&self, tokens: &[String]) -> Result<Vec<(String, String)>> {
        let tables = lock(&self.0);
        Ok(tokens.iter().map(|token| (token.clone(), tables.sealed[token].0.clone())).collect())
    }

    fn cursors(&self) -> Result<BTreeMap<String, Vec<u8>>> {
        Ok(lock(&self.0).cursors.clone())
    }

    fn terms(&self) -> Result<Terms> {
        let tables = lock(&self.0);
        Ok(Terms { ends: [&tables.ended[..], &[tables.position()]].concat(), lost: Vec::new() })
    }

    fn make_inert(&self, reason: &str) -> Result<()> {
        panic!("{reason}")
    }
}

/// It never sees its lease run out, as if its clock had stopped with it. So only the terms protect.
pub struct SimTerm {
    pub database: Arc<SimDatabase>,
    pub term: u64,
    pub ended: Mutex<Option<Error>>,
}

impl std::fmt::Debug for SimTerm {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.term.fmt(f)
    }
}

impl Lease for SimTerm {
    fn check(&self) -> Result<()> {
        lock(&self.ended).clone().map_or(Ok(()), Err)
    }
}

impl Term for SimTerm {
    fn write(&self, write: Write) -> Result<()> {
        self.check()?;
        let mut tables = lock(&self.database.0);
        let situation = match chance(tables.fault_rate).then(fastrand::bool) {
            None if self.term == tables.journal.lease.term => {
                assert!(tables.apply(self.term, write));
                return Ok(());
            }
            _ if self.term < tables.journal.lease.term => "stale append",
            Some(true) => {
                tables.apply(self.term, write);
                "lost acknowledgement"
            }
            _ => {
                tables.in_transit.push((self.term, write));
                "delayed write"
            }
        };
        tables.count(situation);
        self.end(Error::failed(format!("simulated: {situation}")));
        self.check()
    }

    fn end(&self, reason: Error) {
        lock(&self.ended).get_or_insert(reason);
    }
}
