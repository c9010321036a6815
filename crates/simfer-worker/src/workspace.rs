//! What a worker holds for a campaign, and what each of its slots holds.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, Once, OnceLock, PoisonError};

use simfer_core::campaign::{Campaign, SizeCheck};
use simfer_core::fault::Fault;
use simfer_core::simulation::Target;
use tokio::sync::OnceCell;

use crate::cache::{FileSource, Original};
use crate::comparison::Referee;
use crate::devices::Loan;
use crate::process::guard::Guard;
use crate::process::log::Log;
use crate::scratch::{Scratch, scratch_fault};
use crate::setup::Setup;

/// A campaign that is ready to run on this machine.
pub struct Workspace {
    pub(crate) campaign: Campaign,
    pub(crate) guard: Arc<Guard>,
    /// Where each of the campaign's files lies.
    pub(crate) originals: Vec<Arc<Original>>,
    pub(crate) setup: OnceLock<Setup>,
    pub(crate) target: OnceCell<Target>,
    pub(crate) referee: Box<dyn Referee>,
    sizes: Mutex<SizeCheck>,
    pub(crate) on_large_batch: Once,
    pub(crate) on_rare_failure: Once,
}

impl Workspace {
    /// Fetches a campaign's files and runs its `setup`. Without a `target`, the first simulation that fits the observed
    /// data offers one to the `referee`.
    pub async fn open(
        campaign: Campaign,
        target: Option<Target>,
        referee: Box<dyn Referee>,
        source: &dyn FileSource,
        guard: Arc<Guard>,
    ) -> Result<Arc<Self>, Fault> {
        let mut originals = Vec::new();
        for file in &campaign.files {
            originals.push(guard.cache.get(file, source, &guard).await?);
        }
        guard.cache.trim();
        let (setup, target) = (OnceLock::new(), OnceCell::new_with(target));
        let workspace = Arc::new(Self {
            sizes: SizeCheck::new(&campaign).into(),
            campaign,
            guard,
            originals,
            setup,
            target,
            referee,
            on_large_batch: Once::new(),
            on_rare_failure: Once::new(),
        });
        if let Some(line) = &workspace.campaign.simulator.setup {
            let _ = workspace.setup.set(Setup::run(line, Bench::new(workspace.clone())?).await?);
        }
        Ok(workspace)
    }

    /// What simulations are compared with, once that is settled.
    pub fn target(&self) -> Option<&Target> {
        self.target.get()
    }

    /// What the outputs of its slots have shown about the size of the data.
    pub fn sizes(&self) -> MutexGuard<'_, SizeCheck> {
        self.sizes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The content of the campaign's file at `path`.
    pub(crate) fn read(&self, path: &str) -> Result<Vec<u8>, Fault> {
        let position = self.campaign.files.iter().position(|file| file.path == path);
        let position = position.ok_or_else(|| {
            Fault::of_key(
                "simulator.files",
                format!("{path} is not among the campaign's files"),
                "list it",
            )
        })?;
        std::fs::read(&self.originals[position].path).map_err(scratch_fault)
    }
}

/// What a slot's processes work with.
pub(crate) struct Bench {
    pub workspace: Arc<Workspace>,
    pub scratch: Scratch,
    pub log: Log,
    pub cursor: Arc<Cursor>,
    pub devices: Arc<Loan>,
}

impl Bench {
    pub fn new(workspace: Arc<Workspace>) -> Result<Self, Fault> {
        let cursor = Arc::new(Cursor::create(&workspace.guard)?);
        Ok(Self {
            scratch: Scratch::create(&workspace)?,
            log: Log::default(),
            cursor,
            devices: Arc::default(),
            workspace,
        })
    }
}

/// A word of memory in which a simulator that takes many simulations in one call says which of them
/// it is at. It can be read even when that process hangs or is dead.
pub(crate) struct Cursor {
    pub path: PathBuf,
    file: File,
}

impl Drop for Cursor {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

impl Cursor {
    fn create(guard: &Guard) -> Result<Self, Fault> {
        let path = guard.unique_path("cursor");
        let cursor = Self { file: File::create_new(&path).map_err(scratch_fault)?, path };
        cursor.reset().map(|()| cursor)
    }

    pub fn reset(&self) -> Result<(), Fault> {
        self.file.write_all_at(&[0; 8], 0).map_err(scratch_fault)
    }

    /// The number of the running simulation, in a call for `indices`.
    pub fn index_in(&self, indices: &std::ops::Range<u64>) -> u64 {
        let mut word = [0; 8];
        let _ = self.file.read_exact_at(&mut word, 0);
        indices.start + u64::from_ne_bytes(word).min(indices.end - indices.start - 1)
    }
}
