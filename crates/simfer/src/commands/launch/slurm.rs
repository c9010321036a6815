//! `simfer launch slurm`: its options, and the plan that they come to.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;
use simfer_access::Role;
use simfer_core::campaign::LoadedCampaign;
use simfer_core::seed::CampaignSeed;
use simfer_launch::slurm::{
    Assignment, Folder, Launch, Plan, Submission, Task, check_options, parse_time,
};
use simfer_launch::{fingerprint, slug};

use super::slurm_start::start;
use super::slurm_wait::{follow, report};
use super::{Size, Work, shape_of, workers_access};
use crate::console::{count, duration, note, parse_duration, shell_word};
use crate::context::Context;
use crate::door::parse_address;
use crate::error::Error;

#[derive(clap::Args)]
pub(crate) struct Slurm {
    #[command(flatten)]
    work: Work,
    #[command(flatten)]
    size: Size,
    /// How long each job may last, such as 30m, 12h or 1-12:00:00; a bare number is minutes
    #[arg(long, value_name = "T", value_parser = parse_time)]
    time: Duration,
    /// Follow the jobs to their end, and print the posterior
    #[arg(long, conflicts_with = "dry_run")]
    wait: bool,
    /// Print the job scripts, and submit nothing
    #[arg(long)]
    dry_run: bool,
    /// Where the coordinator listens on its node; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:0", value_parser = parse_address)]
    listen: SocketAddr,
    /// Stop feeding a coordinator that has had no work for this long
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = parse_duration)]
    #[arg(conflicts_with = "file")]
    idle_exit: Duration,
    /// Options for sbatch, such as --partition=short --mem-per-cpu=2G
    #[arg(last = true, value_name = "SBATCH_OPTIONS")]
    options: Vec<String>,
}

impl Slurm {
    pub async fn execute(self, context: &Context) -> Result<(), Error> {
        check_options(&self.options)?;
        let loaded = self.work.load(context)?;
        let launch = self.plan(context, loaded.as_ref())?;
        if self.dry_run {
            let [leader, worker] = launch.preview();
            let answer = json!({ "leader": leader, "worker": worker });
            return context
                .answer(&answer, || format!("{}\n{}", preview(&leader), preview(&worker)));
        }
        let name = loaded.as_ref().map(|loaded| &*loaded.campaign.name);
        let job = context.unless_interrupted(start(context, &launch, loaded.as_ref())).await?;
        let text = describe(context, &launch, job);
        if !self.wait {
            let Launch { plan, folder } = &launch;
            let answer = json!({
                "campaign": name, "job": job, "job_name": plan.job_name, "folder": folder.path(),
            });
            return context.answer(&answer, || text);
        }
        note(text);
        let following =
            context.signals.interrupt.run_until_cancelled(follow(context, &launch, name));
        if job.is_some() && following.await.is_none() {
            return Err(Error::interrupted(
                "stopped waiting; the jobs go on",
                "the same command follows them again",
            ));
        }
        context.unless_interrupted(report(context, &launch, name)).await
    }

    fn plan(&self, context: &Context, loaded: Option<&LoadedCampaign>) -> Result<Launch, Error> {
        let (task, folder, name) = match (loaded, workers_access(context)?) {
            (Some(loaded), _) => {
                let (task, folder) = self.campaign_task(context, loaded)?;
                (task, folder, &*loaded.campaign.name)
            }
            (None, Some((file, _))) => {
                let access = resolve(&file)?;
                let folder =
                    format!("simfer-jobs-{}", fingerprint(access.as_os_str().as_encoded_bytes()));
                (
                    Task::Feed { access, idle_exit: self.idle_exit },
                    resolve(Path::new(&folder))?,
                    "feed",
                )
            }
            (None, None) => {
                return Err(Error::input(
                    "there is nothing to launch",
                    "name a campaign file, or a coordinator with --access",
                ));
            }
        };
        let program = std::env::current_exe().map_err(|error| {
            Error::failed(format!("cannot find this program's file: {error}"), "install it again")
        })?;
        let is_in_job = std::env::var_os("SLURM_JOB_ID").is_some();
        let plan = Plan {
            task,
            job_name: format!(
                "{}-{}",
                slug(name),
                fingerprint(folder.as_os_str().as_encoded_bytes())
            ),
            program,
            limits: self.size.limits(),
            time: self.time,
            options: self.options.clone(),
            temp_dir: std::env::var_os("TMPDIR").filter(|_| !is_in_job).map(PathBuf::from),
        };
        Ok(Launch { plan, folder: Folder::new(folder)? })
    }

    /// There is one folder for each store, since a store has one coordinator at a time.
    fn campaign_task(
        &self,
        context: &Context,
        loaded: &LoadedCampaign,
    ) -> Result<(Task, PathBuf), Error> {
        let mut campaign = loaded.campaign.clone();
        if campaign.simulator.ranks > 1 && self.size.limits().n_slots > 1 {
            return Err(Error::input(
                "a simulation with `ranks` needs a job to itself",
                "leave --slots out",
            ));
        }
        let location = context.options.location()?;
        let (store, folder) = match location.path().map(resolve).transpose()? {
            Some(path) => (path.to_string_lossy().into_owned(), path.with_added_extension("jobs")),
            None => {
                let folder = format!("simfer-jobs-{}", fingerprint(location.to_string()));
                (context.options.store.to_string_lossy().into_owned(), resolve(Path::new(&folder))?)
            }
        };
        if !loaded.seed_is_given {
            campaign.seed = CampaignSeed(0);
        }
        let task = Task::Campaign(Assignment {
            fingerprint: fingerprint(json!(campaign).to_string()),
            shape: shape_of(&campaign.simulator),
            time: campaign.strategy.time,
            listen: self.listen,
            name: campaign.name,
            store,
        });
        Ok((task, folder))
    }
}

/// The one absolute path of a file that need not exist yet, whichever way it was named.
fn resolve(path: &Path) -> Result<PathBuf, Error> {
    let in_folder = |_| {
        let folder = Path::new(".").join(path).with_file_name("").canonicalize()?;
        Ok(folder.join(path.file_name().unwrap_or_default()))
    };
    path.canonicalize().or_else(in_folder).map_err(|error: std::io::Error| {
        Error::input(format!("cannot use {}: {error}", path.display()), "name a folder that exists")
    })
}

fn describe(context: &Context, launch: &Launch, job: Option<u64>) -> String {
    let Plan { task, job_name, limits, time, .. } = &launch.plan;
    let Some(job) = job else {
        return "The campaign is finished already, so nothing was submitted.".into();
    };
    let fleet = format!(
        "up to {} in jobs of {}",
        count(limits.n_workers.into(), "worker"),
        humantime::format_duration(*time)
    );
    let logs = launch.folder.path().display();
    match task {
        Task::Campaign(Assignment { name, .. }) => {
            let [status, mut pause] =
                ["status", "pause"].map(|verb| context.suggest(verb, name, ""));
            // A database that others can read does not hold the way in to its coordinator.
            if context.options.location().is_ok_and(|store| store.path().is_none()) {
                let admin =
                    shell_word(&launch.folder.keys().file_of(Role::Admin).to_string_lossy());
                pause = format!("simfer pause {} --access {admin}", shell_word(name));
            }
            format!(
                "Job {job} runs `{name}`, on {fleet}. The logs are in {logs}.\n\
                 `{status}` follows it, and `{pause}` ends its jobs."
            )
        }
        Task::Feed { idle_exit, .. } => format!(
            "Job {job} feeds the coordinator with {fleet}, until it has had no work for {}. \
             The logs are in {logs}.\n`scancel --name={job_name}` ends it sooner.",
            duration(idle_exit.as_secs_f64())
        ),
    }
}

/// A script, and below it as a comment the command that submits it.
fn preview(Submission { arguments, script }: &Submission) -> String {
    let words: Vec<String> = arguments.iter().map(|word| shell_word(word)).collect();
    format!("{script}# sbatch {}\n", words.join(" ").replace('\n', "\n# "))
}
