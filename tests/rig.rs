//! A folder with a campaign in it, and ways to run simfer there and read what it says.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub const SIMFER: &str = env!("CARGO_BIN_EXE_simfer");

/// The campaign that tests start from. Its posterior is normal, with mean 0.8 and variance 0.2.
pub const CAMPAIGN: &str = r#"name = "test"
seed = 1
observed = [1.0]

[parameters]
mu = { dist = "normal", mean = 0.0, sd = 1.0 }

[simulator]
python = "model.py:simulate"

[strategy]
simulations = 200
"#;

pub const MODEL: &str = "def simulate(mu, rng):\n    return rng.normal(mu, 0.5)\n";

/// It spares the training that `auto` may do, where the method is not the point.
pub const SMC: &str = "--set strategy.method=smc";

const SMC_KEY: &str = "method = \"smc\"\n";

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The folder of an interpreter that has NumPy.
pub fn python_folder() -> PathBuf {
    let folder = repository().join("target/venv/bin");
    assert!(folder.exists(), "run scripts/test.sh, which installs the Python that tests need");
    folder
}

pub struct Rig {
    folder: TempDir,
    variables: Vec<(String, String)>,
}

pub type Row = HashMap<String, String>;

impl Rig {
    pub fn empty() -> Self {
        let rig = Self { folder: TempDir::new().unwrap(), variables: Vec::new() };
        std::fs::create_dir(rig.path("tmp")).unwrap();
        rig
    }

    /// [`CAMPAIGN`] with this `model.py`, under `smc`: on so few simulations, `auto` fits slow surrogates.
    pub fn python(model: &str) -> Self {
        let rig = Self::empty();
        rig.write("campaign.toml", &format!("{CAMPAIGN}{SMC_KEY}")).write("model.py", model);
        rig
    }

    /// [`CAMPAIGN`] with these keys in `[simulator]`.
    pub fn simulator(keys: &str) -> Self {
        let rig = Self::python("");
        rig.edit("python = \"model.py:simulate\"", keys);
        rig
    }

    /// Sets a variable for every program that is started from now on.
    pub fn set(&mut self, name: &str, value: impl Into<String>) -> &mut Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Writes a file, with `HERE` replaced by the folder's path. One with a `#!` line can be run.
    pub fn write(&self, name: &str, content: &str) -> &Self {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content.replace("HERE", self.folder.path().to_str().unwrap()))
            .unwrap();
        if content.starts_with("#!") {
            std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
        }
        self
    }

    /// Replaces a piece of the campaign file.
    pub fn edit(&self, old: &str, new: &str) -> &Self {
        let text = self.read("campaign.toml");
        assert!(text.contains(old), "the campaign has no {old}");
        self.write("campaign.toml", &text.replacen(old, new, 1))
    }

    /// Adds keys to `[simulator]`.
    pub fn with(&self, keys: &str) -> &Self {
        self.edit("[simulator]\n", &format!("[simulator]\n{keys}\n"))
    }

    pub fn summaries(&self, keys: &str) -> &Self {
        self.edit("[strategy]", &format!("[summaries]\n{keys}\n[strategy]"))
    }

    pub fn parameters(&self, table: &str) -> &Self {
        self.edit("mu = { dist = \"normal\", mean = 0.0, sd = 1.0 }", table)
    }

    pub fn observed(&self, value: &str) -> &Self {
        self.edit("observed = [1.0]", &format!("observed = {value}"))
    }

    /// Adds keys to `[strategy]`, in place of the method that it had by default.
    pub fn strategy(&self, keys: &str) -> &Self {
        let text = self.read("campaign.toml").replace(SMC_KEY, "");
        self.write("campaign.toml", &text.replace("[strategy]", &format!("[strategy]\n{keys}")))
    }

    /// From 500 simulations on, the method is left to `auto`.
    pub fn budget(&self, n_simulations: u64) -> &Self {
        if n_simulations >= 500 {
            self.write("campaign.toml", &self.read("campaign.toml").replace(SMC_KEY, ""));
        }
        self.edit("simulations = 200", &format!("simulations = {n_simulations}"))
    }

    /// The `PATH` of the programs that it starts.
    pub fn search_path(&self) -> String {
        let given = self.variables.iter().rfind(|(name, _)| name == "PATH");
        let default =
            || format!("{}:{}", python_folder().display(), std::env::var("PATH").unwrap());
        given.map_or_else(default, |(_, path)| path.clone())
    }

    /// A program to run in this folder, with its own scratch space.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.folder)
            .env("PATH", self.search_path())
            .env("TMPDIR", self.path("tmp"))
            .env_remove("SIMFER_STORE")
            .env_remove("SIMFER_ACCESS")
            .envs(self.variables.iter().cloned());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(SIMFER);
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn start(&self, line: &str) -> Running {
        Running::start(self.command(line))
    }

    pub fn simfer(&self, line: &str) -> Ended {
        self.start(line).wait()
    }

    /// The JSON answer of a command that must succeed.
    pub fn json(&self, line: &str) -> Value {
        self.simfer(&format!("{line} --json")).exits(0, &[]).json()
    }

    /// Runs the campaign, and gives its posterior.
    pub fn run(&self, options: &str) -> Value {
        self.json(&format!("run campaign.toml {options}"))
    }

    /// The simulations that `status` counts as stored; 0 before the campaign exists.
    pub fn n_stored(&self) -> u64 {
        let counts = &self.simfer("status test --json").json()["simulations"];
        counts["ok"].as_u64().unwrap_or(0) + counts["failed"].as_u64().unwrap_or(0)
    }

    pub fn export_text(&self, options: &str) -> String {
        self.json(&format!("export test --output export.csv {options}"));
        self.read("export.csv")
    }

    pub fn export(&self) -> Vec<Row> {
        rows(&self.export_text(""))
    }

    /// The export and the draws, which one seed must always give alike.
    pub fn record(&self) -> (String, String) {
        self.json("posterior test --draws 500 --output draws.csv");
        (self.export_text(""), self.read("draws.csv"))
    }

    /// The live processes that work in this folder's scratch space, or were started for it.
    pub fn processes(&self) -> Vec<String> {
        let is_ours = |process: &procfs::process::Process| {
            let variables = process.environ().unwrap_or_default();
            process.cwd().is_ok_and(|cwd| cwd.starts_with(self.path("tmp")))
                || variables.values().any(|value| *value == self.path("tmp").as_os_str())
        };
        let processes = procfs::process::all_processes().unwrap().flatten().filter(is_ours);
        processes.map(|process| process.cmdline().unwrap_or_default().join(" ")).collect()
    }
}

pub fn rows(csv: &str) -> Vec<Row> {
    csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect()
}

pub fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap_or_else(|_| panic!("{column} is no number in {row:?}"))
}

/// Polls until `condition` holds. The limit only keeps a broken build from hanging the suite.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Holds a parameter's figures to the standard: the mean within 0.2 sd, the width within ×0.85–1.2.
#[track_caller]
pub fn assert_posterior(answer: &Value, position: usize, mean: f64, sd: f64) {
    let found = &answer["parameters"][position];
    let error = (found["mean"].as_f64().unwrap() - mean) / sd;
    let width = found["sd"].as_f64().unwrap() / sd;
    assert!(
        error.abs() < 0.2 && (0.85..1.2).contains(&width),
        "off by {error:.3} sd, width ×{width:.3}: {answer}"
    );
}

/// A process that is killed if the test ends first.
pub struct Running(Option<Child>);

impl Running {
    pub fn start(mut command: Command) -> Self {
        Self(Some(command.spawn().unwrap()))
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(self.0.as_ref().unwrap())
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.0.as_mut().unwrap().try_wait().unwrap().is_some()
    }

    pub fn stop(self, signal: Signal) -> Ended {
        self.signal(signal);
        self.wait()
    }

    pub fn wait(mut self) -> Ended {
        let output = self.0.take().unwrap().wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ended {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    /// Checks the exit status, and that each of `phrases` was said.
    #[track_caller]
    pub fn exits(self, code: i32, phrases: &[&str]) -> Self {
        let said = format!("{}\n{}", self.stdout, self.stderr);
        assert_eq!(self.code, Some(code), "{said}");
        for phrase in phrases {
            assert!(said.contains(phrase), "no `{phrase}` in:\n{said}");
        }
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("not one JSON value: {self:?}"))
    }
}
