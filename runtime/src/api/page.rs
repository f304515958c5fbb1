use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One page of a longer list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Page<T> {
    /// The items on this page.
    pub items: Vec<T>,
    /// How many items there are on all pages.
    pub total: u64,
    /// The most items on a page.
    pub limit: u32,
    /// How many items come before this page.
    pub offset: u32,
    /// Whether items follow this page.
    pub has_more: bool,
}

impl<T> Page<T> {
    /// A page that the store has already cut.
    pub fn new(items: Vec<T>, total: u64, limit: u32, offset: u32) -> Self {
        let has_more = u64::from(offset) + (items.len() as u64) < total;
        Self {
            items,
            total,
            limit,
            offset,
            has_more,
        }
    }

    /// Cuts a page from all of the items, keeping only that page in memory.
    pub fn of(all: impl IntoIterator<Item = T>, limit: u32, offset: u32) -> Self {
        let mut items = Vec::new();
        let mut total = 0;
        for item in all {
            if total >= u64::from(offset) && items.len() < limit as usize {
                items.push(item);
            }
            total += 1;
        }
        Self::new(items, total, limit, offset)
    }
}

/// The arguments `limit` and `offset`, for a tool that takes `#[arg(flatten)] paging: Paging`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Paging {
    /// The most items to return.
    #[schemars(range(min = 1, max = 100))]
    pub limit: u32,
    /// How many items to skip.
    pub offset: u32,
}

impl Default for Paging {
    fn default() -> Self {
        Self {
            limit: 20,
            offset: 0,
        }
    }
}

impl Paging {
    /// The page that the store has already cut, out of `total` items.
    pub fn page<T>(self, items: Vec<T>, total: u64) -> Page<T> {
        Page::new(items, total, self.limit, self.offset)
    }

    /// Cuts the page from all of the items.
    pub fn page_of<T>(self, all: impl IntoIterator<Item = T>) -> Page<T> {
        Page::of(all, self.limit, self.offset)
    }
}

/// One page of a list whose length is not known, or too costly to count.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CursorPage<T> {
    /// The items on this page.
    pub items: Vec<T>,
    /// Where the next page starts. Null on the last page.
    pub next_cursor: Option<String>,
}

impl<T> CursorPage<T> {
    /// A page with the cursor that the store gave.
    pub fn new(items: Vec<T>, next_cursor: Option<String>) -> Self {
        Self { items, next_cursor }
    }

    /// Takes `limit` of the items from here on. If more follow, the last one taken gives the cursor,
    /// so fetch one item more than `limit`.
    pub fn of(
        from_here: impl IntoIterator<Item = T>,
        limit: u32,
        cursor_after: impl FnOnce(&T) -> String,
    ) -> Self {
        let mut rest = from_here.into_iter().fuse();
        // An empty page would have no cursor, and so would end the list early.
        let items: Vec<_> = rest.by_ref().take(limit.max(1) as usize).collect();
        let next_cursor = rest.next().and(items.last()).map(cursor_after);
        Self { items, next_cursor }
    }
}
