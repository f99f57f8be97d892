//! The ways in which a kubeconfig says who we are, and how to get there.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;

use serde_json::{Value, json};

use crate::support::manifests::*;
use crate::support::{Cluster, Sandbox};

fn edit_kubeconfig(sandbox: &Sandbox, edit: impl FnOnce(&mut Value)) {
    let mut kubeconfig = sandbox.read("kubeconfig").parse().unwrap();
    edit(&mut kubeconfig);
    sandbox.write("kubeconfig", &kubeconfig.to_string());
}

#[test]
fn a_plugin_supplies_the_token() {
    const VERSION: &str = "client.authentication.k8s.io/v1";
    let sandbox = Sandbox::new("plugin");
    edit_kubeconfig(&sandbox, |kubeconfig| {
        let user = &mut kubeconfig["users"][0]["user"];
        let answer = json!({"apiVersion": VERSION, "kind": "ExecCredential", "status": user});
        let plugin = json!({
            "apiVersion": VERSION, "command": "/bin/echo", "args": [answer.to_string()], "interactiveMode": "Never",
        });
        *user = json!({"exec": plugin});
    });
    sandbox.apply(&[config_map("a", "red")], "").exits(0).says("1 created");
}

#[test]
fn an_impersonated_user_has_only_their_own_rights() {
    let sandbox = Sandbox::new("impersonated");
    edit_kubeconfig(&sandbox, |kubeconfig| kubeconfig["users"][0]["user"]["as"] = json!("visitor"));
    sandbox.apply(&[config_map("a", "red")], "").exits(1).says("User \"visitor\" cannot");
    assert!(Cluster::shared().get("cm/a", "impersonated").is_none());
}

/// Serves one `CONNECT`, and tells where it led.
fn tunnel(mut client: TcpStream, destinations: &mpsc::Sender<String>) -> io::Result<u64> {
    let lines = BufReader::new(&client).lines().map_while(Result::ok);
    let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let destination = request[0].split(' ').nth(1).unwrap();
    let mut server = TcpStream::connect(destination)?;
    let _ = destinations.send(format!("https://{destination}"));
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let (mut from, mut to) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || io::copy(&mut from, &mut to));
    io::copy(&mut client, &mut server)
}

#[test]
fn a_proxy_is_used() {
    let (sandbox, listener) = (Sandbox::new("tunnelled"), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut server = Value::Null;
    edit_kubeconfig(&sandbox, |kubeconfig| {
        let cluster = &mut kubeconfig["clusters"][0]["cluster"];
        cluster["proxy-url"] = json!(format!("http://{}", listener.local_addr().unwrap()));
        server = cluster["server"].clone();
    });
    let (sender, destinations) = mpsc::channel();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let sender = sender.clone();
            thread::spawn(move || tunnel(client, &sender));
        }
    });
    sandbox.apply(&[config_map("a", "red")], "").exits(0).says("1 created");
    assert_eq!(server, destinations.try_recv().unwrap());
}
