use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One page of a longer list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
// The keys' names tell a model enough, and every tool that returns a page would repeat their docs.
#[schemars(description = "")]
pub struct Page<T> {
    /// The items on this page.
    #[schemars(description = "")]
    pub items: Vec<T>,
    /// How many items there are on all pages.
    #[schemars(description = "")]
    pub total: u64,
    /// The most items on a page.
    #[schemars(description = "")]
    pub limit: u32,
    /// How many items come before this page.
    #[schemars(description = "")]
    pub offset: u32,
    /// Whether items follow this page.
    #[schemars(description = "")]
    pub has_more: bool,
}

impl<T> Page<T> {
    /// A page that your database has already cut: `items` start at `offset`, there are at most
    /// `limit` of them, and `total` counts those of all pages.
    ///
    /// ```
    /// // SELECT ... LIMIT 2 OFFSET 2 gave these rows, and SELECT count(*) gave 5.
    /// let page = toolrack::Page::new(vec!["c", "d"], 5, 2, 2);
    /// assert!(page.has_more);
    /// ```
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
    ///
    /// ```
    /// let page = toolrack::Page::of(1..=5, 2, 4);
    /// assert_eq!((page.items, page.total, page.has_more), (vec![5], 5, false));
    /// ```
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
///
/// ```
/// use toolrack::{Page, Paging};
///
/// fn list_squares(paging: Paging) -> Page<u32> {
///     paging.page_of((1..=100).map(|number| number * number))
/// }
///
/// assert_eq!(list_squares(Paging { limit: 2, offset: 1 }).items, [4, 9]);
/// ```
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
    /// The page that your database has already cut, out of `total` items.
    ///
    /// ```
    /// let page = toolrack::Paging { limit: 2, offset: 2 }.page(vec!["c", "d"], 4);
    /// assert!(!page.has_more);
    /// ```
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
#[schemars(description = "")]
pub struct CursorPage<T> {
    /// The items on this page.
    #[schemars(description = "")]
    pub items: Vec<T>,
    /// Where the next page starts. Null on the last page.
    pub next_cursor: Option<String>,
}

impl<T> CursorPage<T> {
    /// A page with the cursor that your database gave.
    pub fn new(items: Vec<T>, next_cursor: Option<String>) -> Self {
        Self { items, next_cursor }
    }

    /// Takes `limit` of the items from here on. If more follow, the last one taken gives the cursor,
    /// so fetch one item more than `limit`.
    ///
    /// ```
    /// // SELECT id ... WHERE id > 10 ORDER BY id LIMIT 3 gave these rows.
    /// let page = toolrack::CursorPage::of([11, 12, 13], 2, u32::to_string);
    /// assert_eq!(page.items, [11, 12]);
    /// assert_eq!(page.next_cursor.as_deref(), Some("12"));
    /// ```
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
