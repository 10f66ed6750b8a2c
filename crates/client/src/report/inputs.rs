//! From the files on the command line to reports: each gets a target and a commit.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use isacov_core::formats::{self, Part};
use isacov_core::model::limits::excerpt;
use isacov_core::model::{Labels, PartialEnvelope, Report, Settings, SourceUrl};
use isacov_core::parallel;
use isacov_core::summary::standalone::{PreparedReport, Standalone};
use isacov_probe::{Environment, ci};
use itertools::Itertools;
use jiff::Timestamp;

use crate::terminal::warn;
use crate::upload::files::{self, InputFile};

/// The label of a target that is named after its file.
const FILE_LABEL: &str = "file";

/// The files of the head, or of the base.
pub struct Side(Vec<Input>);

struct Input {
    path: PathBuf,
    /// The name of its target, if it states no labels.
    target: String,
    part: Part,
}

/// What stands in for the envelope that files leave out.
struct Defaults<'a> {
    /// The side's name, for a commit that nothing tells.
    side: &'static str,
    commit: Option<String>,
    /// The link to sources that the settings give, which overrides a file's.
    source_url: Option<&'a SourceUrl>,
    /// The link that the CI service gives, which does not.
    detected_url: Option<&'a SourceUrl>,
    now: Timestamp,
}

impl Side {
    pub fn read(arguments: &[PathBuf]) -> Result<Self> {
        let found = files::find(arguments, false)?.into_iter().filter(|file| !is_own_output(file));
        let found = found.unique_by(|file| absolute(&file.path)).collect_vec();
        let read = |file: InputFile| {
            let path = file.path.clone();
            anyhow::Ok(files::read_found(vec![file], false)?.pop().map(|(_, part)| (path, part)))
        };
        let parts: Vec<_> = parallel::map(found, read).into_iter().flatten_ok().try_collect()?;
        ensure!(
            arguments.is_empty() || !parts.is_empty(),
            "{}: there are no result files",
            arguments.iter().map(|path| path.display()).format(", ")
        );

        let unlabelled = parts.iter().filter(|(_, part)| part.envelope.labels.is_empty());
        let folders = arguments.iter().filter(|path| path.is_dir()).map(|path| absolute(path));
        let names = Naming::new(unlabelled.map(|(path, _)| absolute(path)).collect(), folders);
        let input = |(path, part): (PathBuf, Part)| Input {
            target: names.of(&absolute(&path)),
            path,
            part,
        };
        Ok(Self(parts.into_iter().map(input).collect()))
    }

    /// Returns the commit that the files state, or the last of several.
    fn commit(&self) -> Option<String> {
        let commits = self.0.iter().filter_map(|input| input.part.envelope.commit.as_ref());
        let commits = commits.unique().collect_vec();
        if let [first, second, ..] = commits[..] {
            let (first, second) = (excerpt(first), excerpt(second));
            warn(&format!(
                "files of `{first}` and `{second}` are judged as one run; to compare commits, give --base"
            ));
        }
        commits.last().copied().cloned()
    }

    fn prepare(self, defaults: &Defaults, reports: &mut Standalone) -> Result<Vec<PreparedReport>> {
        let completed: Vec<_> =
            self.0.into_iter().map(|input| input.complete(defaults)).try_collect()?;
        completed.iter().for_each(|(_, report, _)| reports.add_names(report));
        let reports = &*reports;
        Ok(parallel::map(completed, |(file, report, warnings)| {
            reports.prepare(file, report, warnings)
        }))
    }
}

pub fn load(head: Side, mut base: Side, mut settings: Settings) -> Result<Standalone> {
    // `new.json --base old.json` means one target.
    if let ([head], [base]) = (&head.0[..], &mut base.0[..]) {
        base.target = head.target.clone();
    }
    // Only in CI is the commit sure to be that of the files, and to be there for a link to lead to.
    let env = Environment::of_process();
    let ci_commit = ci::detect(&env).commit;
    let detected_url = ci_commit.as_ref().and_then(|_| ci::source_url(&env));
    let source_url = settings.source_url.take();
    let of_head = Defaults {
        side: "head",
        commit: head.commit().or(ci_commit),
        source_url: source_url.as_ref(),
        detected_url: detected_url.as_ref(),
        now: Timestamp::now(),
    };
    let of_base = Defaults { side: "base", commit: base.commit(), ..of_head };

    let mut reports = Standalone::new(settings);
    head.prepare(&of_head, &mut reports)?.into_iter().for_each(|report| reports.add(report));
    base.prepare(&of_base, &mut reports)?
        .into_iter()
        .for_each(|report| reports.add_to_base(report));
    Ok(reports)
}

impl Input {
    /// Checks and completes the file as the server would. Returns its name, its report and its warnings.
    fn complete(self, defaults: &Defaults) -> Result<(String, Report, Vec<String>)> {
        let file = self.path.display().to_string();
        let invalid = |why| anyhow!("{file}: {why}");
        let merged = formats::merge(PartialEnvelope::default(), vec![(file.clone(), self.part)]);
        let Part { mut envelope, contents, mut warnings, .. } = merged.map_err(invalid)?;
        if envelope.labels.is_empty() {
            envelope.labels = Labels::from_iter([(FILE_LABEL, self.target)]);
        }
        if let Some(commit) = &defaults.commit {
            envelope.commit.get_or_insert_with(|| commit.clone());
            let stated = defaults.source_url.or(envelope.source_url.as_ref());
            envelope.source_url = stated.or(defaults.detected_url).cloned();
        } else {
            // A link to a made-up commit would be dead.
            (envelope.commit, envelope.source_url, envelope.url) =
                (Some(defaults.side.to_owned()), None, None);
        }
        let envelope = envelope.complete(defaults.now, &mut warnings).map_err(invalid)?;
        Ok((file, Report { envelope, contents }, warnings))
    }
}

/// Names files by their paths below the folder that holds them all, so that the head's and the
/// base's get the same names.
struct Naming {
    root: PathBuf,
    /// The paths, without their extensions, that several files share.
    ambiguous: Vec<PathBuf>,
}

impl Naming {
    fn new(files: Vec<PathBuf>, folders: impl Iterator<Item = PathBuf>) -> Self {
        let parents = files.iter().filter_map(|file| Some(file.parent()?.to_owned()));
        let folders = folders.filter(|folder| files.iter().any(|file| file.starts_with(folder)));
        let shared = |left: PathBuf, right: PathBuf| {
            left.ancestors()
                .find(|folder| right.starts_with(folder))
                .unwrap_or(Path::new(""))
                .to_owned()
        };
        Self {
            root: parents.chain(folders).reduce(shared).unwrap_or_default(),
            ambiguous: files.iter().map(|file| file.with_extension("")).duplicates().collect(),
        }
    }

    fn of(&self, file: &Path) -> String {
        let stem = file.with_extension("");
        let path = if self.ambiguous.contains(&stem) { file } else { &stem };
        let below = path.strip_prefix(&self.root).unwrap_or(path);
        below.iter().map(|name| name.to_string_lossy()).join("/")
    }
}

/// Resolves the folders of a path. A link to a file keeps its own name.
fn absolute(path: &Path) -> PathBuf {
    let resolved = match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if !path.is_dir() => {
            fs::canonicalize(Path::new(".").join(folder)).map(|folder| folder.join(name))
        }
        _ => fs::canonicalize(path),
    };
    resolved.unwrap_or_else(|_| path.to_owned())
}

/// An earlier `--json` in the folder lists kernels too, and would pass for a scan.
fn is_own_output(file: &InputFile) -> bool {
    const START: &[u8] = br#"{"worklist":"#;
    let mut start = [0; START.len()];
    file.is_from_folder
        && File::open(&file.path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == START
}
