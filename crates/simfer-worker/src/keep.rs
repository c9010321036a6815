//! `keep_files`: moving what a simulation wrote from its scratch folder to where it lasts.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde_json::json;
use simfer_core::campaign::{Campaign, KeepSettings};
use simfer_core::fault::Fault;
use simfer_core::simulation::{KeptFiles, ResultBlock};

use crate::workspace::Bench;

/// It says which simulation a folder's files are from.
const INPUT_FILE: &str = ".simfer-input.json";

/// What becomes of the files that `keep_files` names.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Keeping {
    /// They stay in the scratch folder.
    Leave,
    /// They are kept.
    Move,
    /// They are removed, so that they cannot pass for the next simulation's.
    Discard,
}

/// Deals with the files of the call that gave `block`. A batch's go under its first number.
pub(crate) async fn apply(
    keeping: Keeping,
    bench: &Bench,
    block: &ResultBlock,
    (seed, parameters): (u32, &[f64]),
) -> Result<Option<KeptFiles>, Fault> {
    let workspace = bench.workspace.clone();
    let Some(settings) =
        workspace.campaign.simulator.keep.clone().filter(|_| keeping != Keeping::Leave)
    else {
        return Ok(None);
    };
    let (scratch, index, has_succeeded) =
        (bench.scratch.path().to_owned(), block.indices.start, block.n_ok() > 0);
    let folder = Path::new(&settings.folder).join(&workspace.campaign.name).join(index.to_string());
    let name = folder.display().to_string();
    let Campaign { prior, simulator, files, .. } = &workspace.campaign;
    let parameters = &parameters[..prior.parameters().len()];
    let code =
        blake3::hash(json!((&simulator.kind, &simulator.constants, files)).to_string().as_bytes());
    let input = json!({ "seed": seed, "parameters": parameters, "simulator": code.to_string() });
    let work = tokio::task::spawn_blocking(move || {
        let files = find(&scratch, &settings, &workspace.campaign);
        if keeping == Keeping::Discard || files.is_empty() {
            return files
                .iter()
                .try_for_each(|file| fs::remove_file(scratch.join(file)))
                .map(|()| None);
        }
        let input = input.to_string();
        let folder = own_folder(folder, &input);
        store(&scratch, &files, &input, &folder, has_succeeded)?;
        let files = files.iter().map(|file| file.display().to_string()).collect();
        Ok(Some(KeptFiles { index, folder: folder.display().to_string(), files }))
    });
    work.await.map_err(io::Error::other).flatten().map_err(|error| {
        Fault::of_machine(
            format!("cannot keep files in {name}: {error}"),
            "make room there, or set `simulator.keep_dir` to a folder that workers may write to",
        )
    })
}

/// Removes the files of a draw that is not used. No other draw had its seed, so none shares its folder.
pub(crate) fn withdraw(block: &ResultBlock) {
    block.kept.iter().for_each(|kept| _ = fs::remove_dir_all(&kept.folder));
}

/// `folder`, or one with a further number if that holds another simulation's files, as it may where
/// two stores have campaigns of one name.
fn own_folder(folder: PathBuf, input: &str) -> PathBuf {
    let is_free = |it: &PathBuf| {
        !it.exists() || fs::read_to_string(it.join(INPUT_FILE)).is_ok_and(|it| it == input)
    };
    let others = (2..).map(|number: u64| folder.with_extension(number.to_string()));
    std::iter::once(folder.clone()).chain(others).find(is_free).expect("the numbers never end")
}

/// The matching files, by their paths within `scratch`. The campaign's own are not among them.
fn find(scratch: &Path, settings: &KeepSettings, campaign: &Campaign) -> BTreeSet<PathBuf> {
    let root = glob::Pattern::escape(&scratch.to_string_lossy());
    let matches =
        settings.patterns.iter().flat_map(|pattern| glob::glob(&format!("{root}/{pattern}")));
    let entries = matches
        .flatten()
        .flatten()
        .flat_map(|path| walkdir::WalkDir::new(path).follow_root_links(false));
    let files = entries.flatten().filter(|entry| entry.path().is_file());
    let mut found: BTreeSet<PathBuf> =
        files.filter_map(|it| Some(it.path().strip_prefix(scratch).ok()?.to_owned())).collect();
    campaign.files.iter().for_each(|own| _ = found.remove(Path::new(&own.path)));
    found
}

/// The folder appears whole and on disk, before the result that names it is reported. A simulation
/// may run twice, and a broken worker's files must not replace a sound one's.
fn store(
    scratch: &Path,
    files: &BTreeSet<PathBuf>,
    input: &str,
    folder: &Path,
    may_replace: bool,
) -> io::Result<()> {
    let parent = folder.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(parent)?;
    let stage = tempfile::Builder::new().prefix(".simfer-").tempdir_in(parent)?;
    let (new, old) = (stage.path().join("new"), stage.path().join("old"));
    // Links first, since what they point to may be moved too.
    let (links, plain): (Vec<_>, Vec<_>) =
        files.iter().partition(|file| scratch.join(file).is_symlink());
    for file in links.into_iter().chain(plain) {
        let (from, to) = (scratch.join(file), new.join(file));
        fs::create_dir_all(to.parent().unwrap_or(&new))?;
        if from.is_symlink() || fs::rename(&from, &to).is_err() {
            fs::copy(&from, &to)?;
            fs::remove_file(from)?;
        }
        File::open(to)?.sync_all()?;
    }
    fs::write(new.join(INPUT_FILE), input)?;
    File::open(&new)?.sync_all()?;
    if may_replace && folder.exists() {
        let _ = fs::rename(folder, old);
    }
    match fs::rename(&new, folder) {
        Err(_) if folder.is_dir() => Ok(()),
        renamed => renamed.and_then(|()| File::open(parent)?.sync_all()),
    }
}
