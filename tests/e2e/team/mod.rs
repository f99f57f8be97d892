//! One daemon for a team, over HTTPS, on a real API server.

mod approvals;
mod approvals_of_sources;
mod changes;
mod connecting;
mod hidden_members;
mod hooks;
mod rights;
mod set_accounts;
mod sources;
mod stacks;
pub mod two_teams;
mod walk;

use std::ops::Deref;

use crate::support::team::{Account, Member, TeamServer};
use crate::support::{Cluster, Daemon, Project};

/// A namespace and a set of the same name, whose account may write ConfigMaps and Secrets there.
pub struct Team {
    pub daemon: Option<Daemon>,
    pub owner: Project,
    pub server: TeamServer,
    pub cluster: &'static Cluster,
    pub name: &'static str,
    pub account: Account,
}

impl Deref for Team {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.owner
    }
}

impl Team {
    pub fn start(name: &'static str) -> Self {
        Self::start_with(Cluster::shared(), name, |_| {}, "")
    }

    pub fn start_with(
        cluster: &'static Cluster,
        name: &'static str,
        prepare: impl FnOnce(&mut Project),
        flags: &str,
    ) -> Self {
        let mut owner = Project::on(cluster, name).with_tools();
        prepare(&mut owner);
        let (server, account) = (TeamServer::of(&owner), Account::create(cluster, name, "deploy"));
        account.allow(cluster, name, "create,patch,delete", "configmaps,secrets,events");
        let daemon = Some(owner.daemon_with(&format!("{} {flags}", server.flags())));
        owner.ok(&format!("configure --set {name} --service-account {name}/deploy"));
        Self { daemon, owner, server, cluster, name, account }
    }

    /// They may get the namespace's ConfigMaps, and have these verbs on the set.
    pub fn member(&self, name: &str, verbs: &str) -> Member {
        let member = self.server.member(self.cluster, self.name, name);
        member.account.allow(self.cluster, self.name, "get", "configmaps");
        if !verbs.is_empty() {
            member.account.allow(self.cluster, "", verbs, &format!("sets/{}", self.name));
        }
        member
    }

    pub fn deployer(&self) -> Member {
        self.member("pipeline", "get,plan,apply")
    }

    pub fn approver(&self) -> Member {
        self.member("releaser", "get,approve")
    }

    /// The ids of those that wait.
    pub fn proposals(&self) -> Vec<u64> {
        let all = self.json("proposals")["proposals"].take();
        all.as_array().unwrap().iter().map(|proposal| proposal["id"].as_u64().unwrap()).collect()
    }

    /// The command that approves the newest, as it is planned now.
    #[track_caller]
    pub fn approval(&self) -> String {
        let all = self.json("proposals")["proposals"].take();
        let newest = all.as_array().unwrap().last().expect("no proposal waits");
        format!("approve {} --digest {}", newest["id"], newest["digest"].as_str().unwrap())
    }

    pub fn colour_of(&self, name: &str) -> Option<String> {
        Some(self.cluster.get(&format!("cm/{name}"), self.name)?["data"]["colour"].as_str()?.into())
    }

    /// The flags that name the set and its namespace.
    pub fn place(&self) -> String {
        format!("--set {0} -n {0}", self.name)
    }
}
