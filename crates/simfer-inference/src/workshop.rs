//! Where networks are trained: it keeps them for later questions, and shows how the work is going.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use serde::Serialize;
use serde::de::DeserializeOwned;
use simfer_core::inference::Trained;

/// Raised whenever networks or their training change, so that stored ones are trained again.
const REVISION: u32 = 1;
/// Anything smaller only says that there was too little to learn from.
const MIN_BYTES: usize = 2;
/// All of a campaign's networks must fit in one message.
const MAX_BYTES: usize = 12 << 20;

/// The networks of one campaign. They only save time: an answer is the same without them.
#[derive(Debug, Default)]
pub struct Workshop {
    /// Each with whether it is new and worth storing.
    shelf: Mutex<BTreeMap<String, (Trained, bool)>>,
    n_epochs: Arc<AtomicU64>,
}

impl Workshop {
    /// One that starts with what was stored.
    pub fn stocked(stored: Vec<Trained>) -> Self {
        let shelf = stored.into_iter().map(|it| (it.name.clone(), (it, false))).collect();
        Self { shelf: Mutex::new(shelf), n_epochs: Arc::default() }
    }

    /// What has been trained here, and is worth storing.
    pub fn products(&self) -> Vec<Trained> {
        self.shelf().values().filter(|(_, is_due)| *is_due).map(|(it, _)| it.clone()).collect()
    }

    /// How many epochs all networks together have been trained for so far.
    pub fn n_epochs(&self) -> u64 {
        self.n_epochs.load(Ordering::Relaxed)
    }

    /// An empty one for other simulations, whose work shows in this one's count.
    pub(crate) fn apart(&self) -> Arc<Self> {
        Arc::new(Self { shelf: Mutex::default(), n_epochs: self.n_epochs.clone() })
    }

    pub(crate) fn count_epoch(&self) {
        self.n_epochs.fetch_add(1, Ordering::Relaxed);
    }

    /// What `train` gives, unless that is on the shelf. `recipe` must hold all that decides it.
    pub(crate) fn obtain<T: Serialize + DeserializeOwned, E>(
        &self,
        name: &str,
        recipe: &impl Debug,
        train: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let key = blake3::hash(format!("{REVISION} {recipe:?}").as_bytes()).to_string();
        let read = |(it, _): &(Trained, bool)| postcard::from_bytes_exact(&it.content).ok();
        if let Some(found) = self.shelf().get(name).filter(|(it, _)| it.key == key).and_then(read) {
            return Ok(found);
        }
        let product = train()?;
        let content = postcard::to_vec(&product).expect("networks are plain data");
        let is_worth_storing = (MIN_BYTES..=MAX_BYTES).contains(&content.len());
        let trained = Trained { name: name.into(), key, content };
        self.shelf().insert(name.into(), (trained, is_worth_storing));
        Ok(product)
    }

    fn shelf(&self) -> MutexGuard<'_, BTreeMap<String, (Trained, bool)>> {
        self.shelf.lock().expect("nothing panics while it holds the shelf")
    }
}
