//! A lasting coordinator: many campaigns, steering, limits and what it shows to operators.

use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::Signal;
use serde_json::Value;
use simfer_access::{AccessError, Dialer, Trouble};
use simfer_proto::control_client::ControlClient;
use simfer_proto::{Encoded, MAX_MESSAGE_BYTES};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::daemons::{ADMIN, HELD_MODEL, undisturbed};
use crate::rig::{MODEL, Rig, SIMFER, wait_until};

fn n_ok(rig: &Rig, name: &str) -> f64 {
    rig.status(name)["simulations"]["ok"].as_f64().unwrap()
}

#[test]
fn campaigns_share_the_workers_time_evenly() {
    let rig =
        Rig::python("import time\ndef simulate(mu, pause):\n    time.sleep(pause)\n    return mu");
    let _server = rig.budget(100_000).serve("");
    rig.submit("--set name=quick --set simulator.constants.pause=0.02");
    rig.submit("--set name=slow --set simulator.constants.pause=0.2");
    let _worker = rig.worker("node", "--slots 4");
    wait_until("both have had a while", || n_ok(&rig, "slow") >= 50.0);
    let ratio = n_ok(&rig, "quick") / n_ok(&rig, "slow");
    assert!((4.0..16.0).contains(&ratio), "{ratio} quick simulations for each slow one");
}

#[test]
fn a_pause_keeps_what_was_running_and_a_resume_changes_nothing() {
    let rig = Rig::python(HELD_MODEL);
    let server = rig.write("hold", "").serve("");
    rig.submit("");
    let _worker = rig.worker("node", "--slots 1");
    wait_until("it simulates", || !rig.calls_on("node").is_empty());
    rig.simfer("delete test").exits(1, &["pause or cancel it first"]);
    assert_eq!(rig.json(&format!("pause test {ADMIN}"))["state"], "paused");
    rig.remove("hold");
    wait_until("its result is stored", || rig.n_stored() == 1);

    server.stop(Signal::TERM).exits(0, &[]);
    rig.simfer("resume test").exits(1, &["no coordinator"]);
    let _server = rig.serve("");
    assert_eq!((&rig.status("test")["state"], rig.calls_on("node").len()), (&"paused".into(), 1));
    rig.json("resume test");
    rig.wait_until_finished();
    assert!(rig.record() == undisturbed(200));
}

#[test]
fn cancel_ends_the_simulators_and_whoever_waits() {
    let rig = Rig::python(HELD_MODEL);
    let _server = rig.write("hold", "").serve("");
    let waiting = rig.start(&format!("submit campaign.toml --wait {ADMIN}"));
    let _worker = rig.worker("node", "--slots 1");
    wait_until("it simulates", || !rig.calls_on("node").is_empty());
    assert_eq!(rig.json(&format!("cancel test {ADMIN}"))["state"], "cancelled");
    waiting.wait().exits(1, &["was cancelled"]);
    wait_until("it has ended", || !rig.processes().concat().contains("python"));
    assert_eq!(rig.json(&format!("delete test {ADMIN}"))["simulations"], 0);
}

#[test]
fn a_changed_campaign_is_refused_and_a_broken_one_spares_the_others() {
    let rig = Rig::python(MODEL);
    let (_server, _worker) = (rig.serve(""), rig.worker("node", ""));
    let answer = rig.submit("--wait");
    rig.simfer(&format!("submit campaign.toml --set seed=2 {ADMIN}")).exits(2, &["seed changed"]);
    rig.write("broken.py", "def simulate(mu):\n    return 1 / 0");
    rig.simfer(
        "submit campaign.toml --wait --set name=b --set simulator.python=broken.py:simulate",
    )
    .exits(1, &["ZeroDivisionError"]);
    assert_eq!(rig.run(&format!("{ADMIN} --set name=again"))["parameters"], answer["parameters"]);
}

#[test]
fn past_its_limits_it_refuses_and_says_what_to_do() {
    let rig = Rig::python(HELD_MODEL);
    let _server = rig.write("hold", "").serve("--max-workers 1 --max-campaigns 1");
    rig.submit("");
    rig.simfer("submit campaign.toml --set name=second")
        .exits(1, &["limit of 1", "--max-campaigns"]);
    let _first = rig.worker("first", "");
    rig.wait_for_log("first", "joined");
    rig.simfer("worker --access simfer-keys/worker.json")
        .exits(1, &["limit of 1", "--max-workers"]);
}

#[tokio::test]
async fn past_its_limits_on_connections_and_messages_it_says_so() {
    let rig = Rig::empty();
    let mut command = rig.program("prlimit");
    command.args(["--nofile=120", SIMFER, "serve", "--json", "--listen", "127.0.0.1:0"]);
    let _server = rig.daemon("serve", command);
    wait_until("it serves", || rig.answer("serve").is_object());
    let mut dialer = Dialer::from_file(rig.path("simfer-keys/read.json")).unwrap();
    let mut clients = Vec::new();
    for _ in 0..60 {
        clients.push(ControlClient::new(dialer.connect().await.unwrap()));
    }
    let refusal = dialer.connect().await.err().unwrap();
    assert!(refusal.help.contains("limit of connections"), "{refusal:?}");
    rig.wait_for_log("serve", "limit of 60 connections");

    let question = Encoded { content: vec![0; MAX_MESSAGE_BYTES] };
    let refusal = AccessError::from(clients[0].read(question).await.unwrap_err());
    assert!(refusal.trouble != Trouble::Unreachable, "{refusal:?}");
    assert!(refusal.message.contains("320 MiB"), "{refusal:?}");
}

fn get(address: &str, path: &str) -> String {
    let (mut socket, mut page) = (TcpStream::connect(address).unwrap(), String::new());
    write!(socket, "GET {path} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n").unwrap();
    socket.read_to_string(&mut page).unwrap();
    page
}

#[tokio::test(flavor = "multi_thread")]
async fn operators_get_health_metrics_and_a_structured_log() {
    let rig = Rig::python(MODEL);
    let (_server, _worker) = (rig.serve("--metrics 127.0.0.1:0"), rig.worker("node", ""));
    rig.submit(r#"--wait --set 'name=a"b\c'"#);
    let address = rig.answer("serve")["metrics"].as_str().unwrap().to_owned();
    assert!(get(&address, "/healthz").starts_with("HTTP/1.1 200"));
    let metrics = get(&address, "/metrics");
    for line in ["simfer_workers 1\n", r#"simfer_simulations_ok{campaign="a\"b\\c"} 200"#] {
        assert!(metrics.contains(line), "{metrics}");
    }

    let dialer = simfer_access::Dialer::from_file(rig.path("simfer-keys/read.json"));
    let mut health = HealthClient::new(dialer.unwrap().connect().await.unwrap());
    let reply = health.check(HealthCheckRequest::default()).await.unwrap();
    assert_eq!(reply.get_ref().status(), ServingStatus::Serving);

    let log = rig.read("serve.log");
    let events: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(events.iter().any(|it| it["message"] == "a worker joined" && it["worker"] == "node"));
}
