//! Sample projects, written here and loaded as any upload is.

mod codec;
mod jit;
mod mlas;
mod own;
mod reconvergence;
mod sample;

use std::sync::Arc;

use isacov_core::model::{Access, Project, Revision};
pub use sample::Guide;
use sample::Sample;
use serde_json::Value;

use super::access::action;
use super::{Allowance, Error, Result, Service, Subject, Topic};

impl Guide {
    /// Returns `None` unless the project is a sample.
    pub fn of(project: &Project) -> Option<&'static Self> {
        let guides = [&codec::GUIDE, &jit::GUIDE, &mlas::GUIDE, &own::GUIDE, &reconvergence::GUIDE];
        guides.into_iter().find(|guide| project.is_sample && guide.project == project.name)
    }
}

impl Service {
    /// Loads the sample projects. `sweep_self` gives reports on this very program, and is called
    /// only if there are none yet. Loading the samples again changes nothing.
    pub async fn load_samples(
        self: &Arc<Self>,
        sweep_self: impl FnOnce() -> Vec<Value>,
    ) -> Result<()> {
        let mut samples =
            vec![codec::sample(), jit::sample(), mlas::sample(), reconvergence::sample()];
        if self.store.project(own::GUIDE.project).await?.is_none() {
            samples.push(own::sample(sweep_self()));
        }
        for sample in samples.into_iter().filter(|sample| !sample.uploads.is_empty()) {
            self.load_sample(sample).await?;
        }
        Ok(())
    }

    async fn load_sample(
        self: &Arc<Self>,
        Sample { guide, settings, uploads, issues }: Sample,
    ) -> Result<()> {
        let (name, by) = (guide.project, Access::default());
        let project = self.store.ensure_project(name).await?;
        let is_new = project.revision == Revision(0);
        if is_new {
            let action = action("the server", "made this sample".to_owned());
            self.store.set_settings(project.id, settings, true, &action).await?;
        } else if !project.is_sample {
            return Err(Error::Conflict(format!("the project `{name}` exists, and is no sample")));
        }
        for upload in uploads {
            self.ingest(Allowance::MAX, name, upload, &by).await?;
        }
        for (test, url) in issues.iter().filter(|_| is_new) {
            let project = self.store.ensure_project(name).await?;
            let view = self.default_view(&project).await?;
            let topic = Topic { subject: Subject::Tests(vec![(*test).to_owned()]), when: None };
            self.link_issue(&view, &topic, url, false, &by).await?;
        }
        Ok(())
    }
}
