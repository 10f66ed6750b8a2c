//! Pages of a list. A cursor holds the whole request and the project's revision, so that uploads
//! between two pages neither shift nor repeat an item.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Result;
use super::params::{Params, bad};

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 10_000;

#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    params: Params,
    offset: usize,
    /// The key of the last item, for a list that a revision cannot pin.
    after: Option<String>,
}

#[derive(Clone)]
pub struct Paging {
    pub limit: usize,
    pub offset: usize,
    pub after: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub items: Vec<T>,
    pub total: usize,
    pub next: Option<String>,
}

impl Paging {
    /// Reads `limit` and `cursor`, and puts the parameters that the cursor pins into `params`.
    pub fn take(params: &mut Params) -> Result<Self> {
        let decode = |text: &str| serde_json::from_slice(&URL_SAFE_NO_PAD.decode(text).ok()?).ok();
        let cursor = params.get("cursor").map(|text| {
            decode(text).ok_or_else(|| bad("cursor", "it is not one that this server gave"))
        });
        let Cursor { params: pinned, offset, after } = cursor.transpose()?.unwrap_or_default();
        let is_overridden = |name: &str| name != "limit" && pinned.get(name).is_some();
        let given = params.keeping(|name| name != "cursor" && !is_overridden(name));
        *params = Params([pinned.0, given.0].concat());

        let limit = params.value::<usize>("limit")?.unwrap_or(DEFAULT_LIMIT);
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(bad("limit", format_args!("it must be from 1 to {MAX_LIMIT}")));
        }
        Ok(Self { limit, offset: offset.min(u32::MAX as usize), after })
    }

    /// Returns the requested page of `items`. `pinned` are the request's parameters, with the revision.
    pub fn page<T>(&self, pinned: &Params, items: impl IntoIterator<Item = T>) -> Page<T> {
        let (mut page, mut total) = (Vec::new(), 0);
        for item in items {
            if total >= self.offset && page.len() < self.limit {
                page.push(item);
            }
            total += 1;
        }
        self.page_of(pinned, page, total)
    }

    /// Wraps `items`, which are already limited to the requested page.
    pub fn page_of<T>(&self, pinned: &Params, items: Vec<T>, total: usize) -> Page<T> {
        let offset = self.offset + items.len();
        Page { next: (offset < total).then(|| cursor(pinned, offset, None)), items, total }
    }

    /// Returns the requested page of `items`, which are sorted by `key`.
    pub fn page_by_key<T>(
        &self,
        pinned: &Params,
        mut items: Vec<T>,
        key: impl Fn(&T) -> String,
    ) -> Page<T> {
        let total = items.len();
        let start = items
            .partition_point(|item| self.after.as_ref().is_some_and(|after| key(item) <= *after));
        let end = total.min(start + self.limit);
        let next = (end < total).then(|| cursor(pinned, end, Some(key(&items[end - 1]))));
        Page { items: items.drain(start..end).collect(), total, next }
    }

    /// Returns the parameters that ask for this very page.
    pub fn current(&self, pinned: Params) -> Params {
        match self.offset {
            0 => pinned,
            offset => Params::default().with("cursor", cursor(&pinned, offset, None)),
        }
    }

    /// Returns the cursor of the previous page.
    pub fn previous(&self, pinned: &Params) -> Option<String> {
        (self.offset > 0).then(|| cursor(pinned, self.offset.saturating_sub(self.limit), None))
    }
}

fn cursor(pinned: &Params, offset: usize, after: Option<String>) -> String {
    let cursor = Cursor { params: pinned.clone(), offset, after };
    URL_SAFE_NO_PAD.encode(serde_json::to_vec(&cursor).unwrap_or_default())
}

impl<T> Page<T> {
    /// Wraps a list that is never long enough to need pages.
    pub fn whole(items: Vec<T>) -> Self {
        Self { total: items.len(), items, next: None }
    }

    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page {
            items: self.items.into_iter().map(convert).collect(),
            total: self.total,
            next: self.next,
        }
    }
}
