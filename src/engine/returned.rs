//! Looks for objects that we deleted and that exist again. Nothing watches those, so a restore of etcd would go unseen.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use tokio::sync::{Notify, mpsc};
use wherefore_model::provider::{
    Connector, Observation, ObservationSender, ObservedState, UNREACHABLE, WatchSpec, lock,
};
use wherefore_model::{EventKind, Location, NewEvent, Result, object};
use wherefore_query::deleted::{DeletedObject, deleted_objects};

use crate::Handle;
use crate::message::Message;

/// Each kind in each namespace takes a connection.
const LISTINGS_AT_ONCE: usize = 8;
const READ_TIMEOUT: Duration = Duration::from_secs(20);
/// A restore need not break any watch, and a cluster may have none left.
const INTERVAL: Duration = Duration::from_secs(3600);
/// A daemon rests this many times as long as a search took, since a cluster that is polled is always listed again.
const REST: u32 = 20;
const SHORTEST_REST: Duration = Duration::from_secs(2);

/// The targets whose watches could not resume, as they can't after a restore.
#[derive(Default)]
pub struct Relisted {
    targets: Mutex<BTreeSet<String>>,
    changed: Notify,
}

impl Relisted {
    pub fn add(&self, target: &str) {
        if lock(&self.targets).insert(target.into()) {
            self.changed.notify_one();
        }
    }

    async fn take(&self) -> BTreeSet<String> {
        self.changed.notified().await;
        std::mem::take(&mut lock(&self.targets))
    }
}

/// Where to look.
#[derive(Clone)]
pub enum Scope {
    Everywhere,
    Targets(BTreeSet<String>),
    Set(String),
}

/// Runs until the engine stops.
pub async fn keep_looking(engine: Handle, relisted: Arc<Relisted>) {
    let search = async {
        let mut scope = Scope::Everywhere;
        loop {
            let started = Instant::now();
            if let Err(error) = async { record(&engine, find(&engine, scope).await?).await }.await {
                tracing::debug!("cannot look for deleted objects: {error}");
            }
            tokio::time::sleep((started.elapsed() * REST).clamp(SHORTEST_REST, INTERVAL)).await;
            scope = tokio::time::timeout(INTERVAL, relisted.take())
                .await
                .map_or(Scope::Everywhere, Scope::Targets);
        }
    };
    tokio::select! {
        _ = engine.ended() => {}
        () = search => {}
    }
}

pub async fn find(engine: &Handle, scope: Scope) -> Result<Vec<DeletedObject>> {
    let (deleted, targets) = deleted_in(engine, scope.clone()).await?;
    let mut by_location = BTreeMap::<_, (_, Vec<_>)>::new();
    for one in &deleted {
        let Some(location) = one.context.as_ref().or(targets.get(&one.id.target)) else { continue };
        by_location
            .entry((&one.id.target, location.to_string()))
            .or_insert((location, Vec::new()))
            .1
            .push(one);
    }
    let mut found = Vec::new();
    for (location, deleted) in by_location.into_values() {
        found.extend(existing(engine.connector(), location, deleted).await);
    }
    if found.is_empty() {
        return Ok(found);
    }
    // Somebody may have declared or forgotten one meanwhile.
    let still_deleted =
        BTreeSet::from_iter(deleted_in(engine, scope).await?.0.iter().map(|one| one.returned.deleted));
    found.retain(|one| still_deleted.contains(&one.returned.deleted));
    Ok(found)
}

pub async fn record(engine: &Handle, found: Vec<DeletedObject>) -> Result<()> {
    if found.is_empty() {
        return Ok(());
    }
    engine.ask(|reply| Message::Returned(found, reply)).await
}

pub fn events(
    DeletedObject { id, returned, manifest, context }: DeletedObject,
) -> impl Iterator<Item = NewEvent> {
    let chosen =
        context.map(|context| NewEvent::about(&id, EventKind::ContextChosen { location: Some(context) }));
    chosen
        .into_iter()
        .chain([NewEvent::about(&id, EventKind::Returned(returned.into())).with(Some(manifest))])
}

async fn deleted_in(
    engine: &Handle,
    scope: Scope,
) -> Result<(Vec<DeletedObject>, BTreeMap<String, Location>)> {
    engine
        .read(move |view| {
            let mut deleted = deleted_objects(view, |id| match &scope {
                Scope::Everywhere => true,
                Scope::Targets(targets) => targets.contains(&id.target),
                Scope::Set(set) => view.state.sets.get(set) == Some(&id.target),
            })?;
            deleted.retain(|one| !matches!(&scope, Scope::Set(set) if *set != one.returned.set));
            Ok((deleted, view.state.targets.clone()))
        })
        .await
}

struct Channel(mpsc::UnboundedSender<Vec<Observation>>);

impl ObservationSender for Channel {
    fn send(&self, observations: Vec<Observation>) {
        let _ = self.0.send(observations);
    }

    fn ready(&self) -> BoxFuture<'static, ()> {
        Box::pin(async {})
    }
}

/// Only the uid shows that it is the same object, and not one that somebody has made under its name.
async fn existing(
    connector: &dyn Connector,
    location: &Location,
    mut deleted: Vec<&DeletedObject>,
) -> Vec<DeletedObject> {
    deleted.sort_by_key(|one| &one.id);
    let listings = Vec::from_iter(deleted.chunk_by(|one, other| one.id.named("") == other.id.named("")));
    let mut found = Vec::new();
    for some in listings.chunks(LISTINGS_AT_ONCE) {
        let mut unread = HashMap::<_, Vec<_>>::new();
        some.concat()
            .into_iter()
            .for_each(|one| unread.entry(one.id.named(&one.returned.name)).or_default().push(one));
        let (sender, mut observations) = mpsc::unbounded_channel();
        let provider = connector.open(location, Arc::new(Channel(sender)));
        let specs =
            unread.keys().map(|name| WatchSpec { object: name.clone(), api_version: None, query: None });
        provider.watch(specs.collect());
        while !unread.is_empty() {
            let Ok(Some(observations)) = tokio::time::timeout(READ_TIMEOUT, observations.recv()).await else {
                return found;
            };
            for observation in observations {
                match (unread.remove(&observation.object), observation.found) {
                    (Some(lives), ObservedState::Object(live)) => found.extend(
                        lives.into_iter().find(|one| one.returned.uid == object::uid(&live)).cloned(),
                    ),
                    (_, ObservedState::Unreadable(reason)) if reason.starts_with(UNREACHABLE) => {
                        return found;
                    }
                    _ => {}
                }
            }
        }
    }
    found
}
