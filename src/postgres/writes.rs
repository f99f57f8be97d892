//! A leader's writes, as statements.

use tokio_postgres::types::Type;
use wherefore_model::leadership::Lease;
use wherefore_model::provider::lock;
use wherefore_model::{Digest, Error, Result};
use wherefore_store::mirror::{Commit, Rewrite, Term, Write};

use crate::HeldLease;
use crate::connection::Parameter;
use crate::lease::AS_IT_IS;

const INSERT_COMMIT: &str =
    "added AS (INSERT INTO commits (first, last, previous_hash, last_hash, records, term)
    SELECT $3, $4, $5, $6, $7, $1 FROM held)";

impl Term for HeldLease {
    fn write(&self, write: Write) -> Result<()> {
        let written = self.database.runtime.block_on(self.send(write));
        written.or_else(|error| {
            self.end_with(error);
            self.check()
        })
    }

    fn end(&self, reason: Error) {
        self.end_with(reason);
    }
}

impl HeldLease {
    async fn send(&self, write: Write) -> Result<()> {
        match write {
            Write::Append(commit, history) => {
                let set = "head = $4, head_hash = $6, history = coalesce($8, history)";
                let condition = "head = $3 - 1 AND head_hash = $5";
                self.with_commit(set, condition, INSERT_COMMIT, &commit, &[(&history, Type::TEXT)]).await?;
                *lock(&self.head) = commit.head.seq;
                Ok(())
            }
            Write::StageCommit(commit) => {
                self.with_commit(AS_IT_IS, "head < $3", INSERT_COMMIT, &commit, &[]).await
            }
            Write::StageSnapshot(hash, parts) => self.stage_snapshot(hash, &parts).await,
            Write::Seal(values) => {
                let (tokens, values): (Vec<_>, Vec<_>) = values.into_iter().unzip();
                let insert = "added AS (INSERT INTO sealed (token, value, after)
                    SELECT token, value, head FROM held, unnest($3, $4) AS new (token, value)
                    ON CONFLICT (token) DO UPDATE SET value = excluded.value, after = excluded.after)";
                let parameters: [Parameter; _] = [(&tokens, Type::TEXT_ARRAY), (&values, Type::TEXT_ARRAY)];
                self.execute(AS_IT_IS, "true", &[insert], &parameters, values.iter().map(String::len).sum())
                    .await
            }
            Write::RemoveSealed(tokens) => {
                let delete = "removed AS (DELETE FROM sealed USING held WHERE token = ANY($3))";
                let set = "generation = generation + 1";
                self.execute(set, "true", &[delete], &[(&tokens, Type::TEXT_ARRAY)], usize::MAX).await
            }
            Write::Cursors(files) => {
                let (names, contents): (Vec<_>, Vec<_>) = files.into_iter().unzip();
                let statements = [
                    "given AS (SELECT new.* FROM held, unnest($3, $4) AS new (name, content))",
                    "removed AS (DELETE FROM cursors WHERE name IN (SELECT name FROM given WHERE content IS NULL))",
                    "saved AS (INSERT INTO cursors SELECT * FROM given WHERE content IS NOT NULL
                        ON CONFLICT (name) DO UPDATE SET content = excluded.content)",
                ];
                let parameters: [Parameter; _] = [(&names, Type::TEXT_ARRAY), (&contents, Type::BYTEA_ARRAY)];
                let bytes = contents.iter().flatten().map(Vec::len).sum();
                self.execute("cursors_version = cursors_version + 1", "true", &statements, &parameters, bytes)
                    .await
            }
            Write::Rewrite(rewrite) => self.rewrite(*rewrite).await,
            Write::Activate => self.execute("inert_because = NULL", "true", &[], &[], 0).await,
        }
    }

    /// The commit is in `$3` to `$7`, in the order of its columns.
    async fn with_commit(
        &self,
        set: &str,
        condition: &str,
        insert: &str,
        Commit { after, head, records }: &Commit,
        more: &[Parameter<'_>],
    ) -> Result<()> {
        let own: [Parameter; _] = [
            (&(after.seq + 1).cast_signed(), Type::INT8),
            (&head.seq.cast_signed(), Type::INT8),
            (&&after.hash.0[..], Type::BYTEA),
            (&&head.hash.0[..], Type::BYTEA),
            (records, Type::BYTEA),
        ];
        self.execute(set, condition, &[insert], &[&own, more].concat(), records.len()).await
    }

    async fn stage_snapshot(&self, hash: Digest, parts: &Commit) -> Result<()> {
        let insert = "added AS (INSERT INTO snapshots (first, last, previous_hash, last_hash, records, hash)
            SELECT $3, $4, $5, $6, $7, $8 FROM held ON CONFLICT DO NOTHING)";
        self.with_commit(AS_IT_IS, "true", insert, parts, &[(&&hash.0[..], Type::BYTEA)]).await
    }

    async fn rewrite(&self, rewrite: Rewrite) -> Result<()> {
        let Rewrite { expected_head, head, start, commits, stand_ins, unreached, history, inert_because } =
            rewrite;
        let set = "generation = generation + 1, head = $4, head_hash = $5, start = coalesce($6, start),
            history = coalesce($7, history), inert_because = coalesce($8, inert_because)";
        let statements = [
            "compacted AS (DELETE FROM commits USING held WHERE last <= $9)",
            "replaced AS (DELETE FROM snapshots USING held WHERE hash <> $10)",
            "saved AS (INSERT INTO commits (first, last, previous_hash, last_hash, records, term)
                SELECT new.*, $1 FROM held, unnest($11, $12, $13, $14, $15) AS new ON CONFLICT (last) DO UPDATE
                SET first = excluded.first, previous_hash = excluded.previous_hash, records = excluded.records)",
            "erased AS (INSERT INTO stand_ins SELECT new.* FROM held, unnest($16, $17) AS new
                ON CONFLICT (seq) DO UPDATE SET document = excluded.document)",
            "unchecked AS (DELETE FROM stand_ins USING held, unnest($18, $19) AS stretch (first, last)
                WHERE seq BETWEEN first AND last AND seq <> ALL($16))",
        ];
        let numbers = |seqs: &mut dyn Iterator<Item = u64>| Vec::from_iter(seqs.map(u64::cast_signed));
        let parameters: [Parameter; _] = [
            (&&expected_head.hash.0[..], Type::BYTEA),
            (&head.seq.cast_signed(), Type::INT8),
            (&&head.hash.0[..], Type::BYTEA),
            (&start.map(|start| serde_json::json!(start).to_string()), Type::TEXT),
            (&history, Type::TEXT),
            (&inert_because, Type::TEXT),
            (&start.map(|start| start.after.seq.cast_signed()), Type::INT8),
            (&start.map(|start| start.snapshot.hash.0.to_vec()), Type::BYTEA),
            (&numbers(&mut commits.iter().map(|commit| commit.after.seq + 1)), Type::INT8_ARRAY),
            (&numbers(&mut commits.iter().map(|commit| commit.head.seq)), Type::INT8_ARRAY),
            (&Vec::from_iter(commits.iter().map(|commit| &commit.after.hash.0[..])), Type::BYTEA_ARRAY),
            (&Vec::from_iter(commits.iter().map(|commit| &commit.head.hash.0[..])), Type::BYTEA_ARRAY),
            (&Vec::from_iter(commits.iter().map(|commit| &commit.records)), Type::BYTEA_ARRAY),
            (&numbers(&mut stand_ins.keys().copied()), Type::INT8_ARRAY),
            (&Vec::from_iter(stand_ins.values()), Type::BYTEA_ARRAY),
            (&numbers(&mut unreached.iter().map(|stretch| stretch.0)), Type::INT8_ARRAY),
            (&numbers(&mut unreached.iter().map(|stretch| stretch.1)), Type::INT8_ARRAY),
        ];
        self.execute(set, "head_hash = $3", &statements, &parameters, usize::MAX).await?;
        *lock(&self.head) = head.seq;
        Ok(())
    }
}
