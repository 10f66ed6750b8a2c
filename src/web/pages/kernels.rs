//! The kernels: rolled up by feature, then each family against its ISA variants.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use axum::response::Response;
use itertools::Itertools;

use super::frame::{Frame, Link, Pager, html};
use super::trend::Chart;
use crate::analysis::kernels::{Coverage, Judged, Tally, Verdict, advice, features};
use crate::analysis::markdown::{self, code};
use crate::isa::Feature;
use crate::web::Result;
use crate::web::params::Params;
use crate::web::viewing::{self, Viewing};

const MOST_VANISHED: usize = 100;

#[derive(Template)]
#[template(path = "kernels.html")]
struct KernelsPage<'a> {
    frame: Frame,
    params: &'a Params,
    kept: &'a Params,
    has_kernels: bool,
    verdicts: Tally,
    chart: Option<Chart>,
    badge: String,
    features: Vec<FeatureLine>,
    variants: Vec<&'a str>,
    families: Vec<Family<'a>>,
    /// A link that unfolds the minor kernels, if any are folded.
    minor: Option<Link>,
    vanished: Vec<Link>,
    pager: Pager,
}

pub struct FeatureLine {
    pub link: Link,
    pub verdict: Verdict,
    pub cause: String,
    /// Of the kernels that it heads.
    pub kernels: Vec<(Verdict, usize)>,
    pub advice: Vec<String>,
}

struct Family<'a> {
    name: &'a str,
    binary: &'a str,
    cells: Vec<Vec<Variant<'a>>>,
}

struct Variant<'a> {
    name: &'a str,
    href: String,
    verdict: Verdict,
    is_stale: bool,
}

impl FeatureLine {
    /// The features that head a kernel or are watched; the rest only come along with those.
    pub fn all(viewing: &Viewing, coverage: &Coverage) -> Vec<Self> {
        let headed = coverage.major().into_group_map_by(|judged| judged.headline.as_ref());
        let lines =
            features::judge(coverage, &viewing.view.selection).into_iter().filter_map(|judged| {
                let kernels = headed.get(&Some(&judged.feature));
                if kernels.is_none() && !coverage.fleet.settings.watch.contains(&judged.feature) {
                    return None;
                }
                let verdicts =
                    kernels.into_iter().flatten().map(|kernel| kernel.ruling.verdict).sorted();
                let compiled = if judged.compiled { "; a compile-only job targets it" } else { "" };
                Some(Self {
                    link: Link::new(
                        judged.feature.title(),
                        viewing.links.to("/kernels", &[("feature", judged.feature.name())]),
                    ),
                    verdict: judged.ruling.verdict,
                    cause: format!("{}{compiled}", advice::ruling_cause(coverage, &judged.ruling)),
                    kernels: verdicts
                        .dedup_with_count()
                        .map(|(count, verdict)| (verdict, count))
                        .collect(),
                    advice: if judged.ruling.verdict == Verdict::Unknown {
                        Vec::new()
                    } else {
                        advice::for_feature(coverage, &judged)
                    },
                })
            });
        lines
            .sorted_by_key(|line| {
                (line.verdict != Verdict::Never, line.kernels.first().map(|it| it.0))
            })
            .collect()
    }
}

pub async fn page(viewing: Viewing) -> Result<Response> {
    let Viewing { app, view, links, params, .. } = &viewing;
    let coverage = app.service.coverage(view).await?;
    let unfolded = params.get("minor").is_some() || params.get("q").is_some();
    let (kernels, folded): (Vec<_>, Vec<_>) =
        viewing.kernels(&coverage)?.into_iter().partition(|it| unfolded || !it.kernel().minor);
    if viewing.wants_markdown()? {
        return Ok(viewing::markdown(as_markdown(&coverage, kernels)));
    }

    let mut families = BTreeMap::<_, Vec<&Judged>>::new();
    for judged in kernels {
        families
            .entry((judged.family.as_str(), judged.entry.binary.as_str()))
            .or_default()
            .push(judged);
    }
    let worst = |kernels: &[&Judged]| kernels.iter().map(|judged| judged.ruling.verdict).min();
    let page = viewing.page(families.into_iter().sorted_by_key(|(_, kernels)| worst(kernels)));
    let variants: BTreeSet<_> =
        page.items.iter().flat_map(|(_, kernels)| kernels).map(|it| it.headline.as_ref()).collect();
    let has_one_binary = coverage.kernels.iter().map(|judged| &judged.entry.binary).all_equal();
    let families = page.items.iter().map(|((name, binary), kernels)| {
        let cell = |feature: &Option<&Feature>| {
            let kernels =
                kernels.iter().copied().filter(|judged| judged.headline.as_ref() == *feature);
            kernels.map(|judged| Variant::new(judged, links.kernel(judged.kernel()))).collect()
        };
        Family {
            name,
            binary: if has_one_binary { "" } else { binary },
            cells: variants.iter().map(cell).collect(),
        }
    });
    let unfold = params.clone().with("minor", true).url(&links.path("/kernels"));
    html(&KernelsPage {
        frame: Frame::of_view(&viewing, "/kernels", "/kernels", "Kernels"),
        params,
        kept: &links.selection,
        has_kernels: !coverage.kernels.is_empty(),
        verdicts: coverage.tally(),
        chart: Chart::of(&app.service.trend(view).await?),
        badge: links.path("/badge.svg"),
        features: FeatureLine::all(&viewing, &coverage),
        variants: variants
            .iter()
            .map(|feature| feature.map_or("no feature", Feature::title))
            .collect(),
        families: families.collect(),
        minor: (!folded.is_empty())
            .then(|| Link::new(format_args!("Show minor kernels too ({})", folded.len()), unfold)),
        vanished: coverage
            .vanished
            .iter()
            .take(MOST_VANISHED)
            .map(|it| Link::new(&it.name, links.report(it.last.report)))
            .collect(),
        pager: Pager::new(&viewing, "/kernels", &page, "Families"),
    })
}

impl<'a> Variant<'a> {
    fn new(judged: &'a Judged, href: String) -> Self {
        Self {
            name: &judged.kernel().name,
            href,
            verdict: judged.ruling.verdict,
            is_stale: judged.ruling.stale,
        }
    }
}

fn as_markdown(coverage: &Coverage, kernels: Vec<&Judged>) -> String {
    let rows = kernels.into_iter().sorted_by_key(|judged| judged.ruling.verdict).map(|judged| {
        let kernel = judged.kernel();
        let requires = kernel.required().to_string();
        vec![
            code(&kernel.name),
            code(&requires),
            judged.ruling.verdict.to_string(),
            code(&advice::cause(coverage, judged)),
        ]
    });
    markdown::table(["kernel", "requires", "verdict", "why"].map(String::from).to_vec(), rows)
}
