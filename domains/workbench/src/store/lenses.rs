//! Reading lenses.

use toolrack::{Caller, Page, Paging, ToolError};

use super::{Session, Store, listing::Table};
use crate::{
    database::{Sql, sql},
    model::{
        Id, Visibility,
        lens::{
            LensAt, LensDetails, LensStatus, LensSummary, Version, VersionSummary, WhichVersion,
        },
    },
};

pub(super) const LENSES: Table = Table {
    name: "lenses",
    summary: "id, lenser_id, title, description, visibility, status, head_version_id, created_at, updated_at",
};
const VERSION: &str =
    "id AS version_id, CAST(number AS TEXT) || '.0.0' AS semver, created_at, params_json";
pub(super) const IN_USE: &str = "status <> 'deleted' AND status <> 'archived'";

pub(crate) struct LensFilter {
    pub visibility: Option<Visibility>,
    pub status: Option<LensStatus>,
    pub lenser_id: Option<Id>,
    pub include_archived: bool,
}

impl Store {
    pub async fn list_lenses(
        &self,
        caller: &Caller,
        filter: LensFilter,
        paging: Paging,
    ) -> Result<Page<LensSummary>, ToolError> {
        let status = match filter.status {
            Some(status) => sql!("status = ?", status),
            None if filter.include_archived => sql!("status <> 'deleted'"),
            None => sql!(IN_USE),
        };
        let filter = status
            .and_equal("visibility", filter.visibility)
            .and_equal("lenser_id", filter.lenser_id);
        self.read(caller).await?.list(&LENSES, filter, paging).await
    }

    pub async fn get_lens(&self, caller: &Caller, id: Id) -> Result<LensDetails, ToolError> {
        self.read(caller).await?.lens_details(id).await
    }

    pub async fn lens_at(
        &self,
        caller: &Caller,
        id: Id,
        which: WhichVersion,
    ) -> Result<LensAt, ToolError> {
        self.read(caller).await?.lens_at(id, which).await
    }

    pub async fn list_lens_versions(
        &self,
        caller: &Caller,
        id: Id,
        paging: Paging,
    ) -> Result<Page<VersionSummary>, ToolError> {
        let mut session = self.read(caller).await?;
        session.lens(id).await?;
        let versions = session.versions_of(id);
        session
            .page(sql!("SELECT COUNT(*) ?", versions), paging, |slice| {
                let order = slice.ordered_by([sql!("number")]);
                sql!("SELECT ? ? ?", sql!(VERSION), versions, order)
            })
            .await
    }
}

impl Session {
    /// Every path to one lens starts here, so a hidden lens looks like one that never was.
    pub async fn find_lens(&mut self, id: Id) -> Result<Option<LensSummary>, ToolError> {
        self.db
            .first(LENSES.select(self.is_readable_lens(id)))
            .await
    }

    pub async fn find_lens_at(
        &mut self,
        id: Id,
        which: WhichVersion,
    ) -> Result<Option<LensAt>, ToolError> {
        let Some(lens) = self.find_lens(id).await? else {
            return Ok(None);
        };
        let version = self.find_version(&lens, which).await?;
        Ok(version.map(|version| LensAt { lens, version }))
    }

    pub async fn lens(&mut self, id: Id) -> Result<LensSummary, ToolError> {
        self.find_lens(id).await?.ok_or_else(|| {
            ToolError::not_found(format!("There is no lens {id}."))
                .with_hint("Find one with search_lenses.")
        })
    }

    pub async fn lens_at(&mut self, id: Id, which: WhichVersion) -> Result<LensAt, ToolError> {
        let lens = self.lens(id).await?;
        let version = self.find_version(&lens, which).await?.ok_or_else(|| {
            ToolError::not_found(format!("Lens {id} has no such version."))
                .with_hint("Call list_lens_versions.")
        })?;
        Ok(LensAt { lens, version })
    }

    pub async fn lens_details(&mut self, id: Id) -> Result<LensDetails, ToolError> {
        let LensAt { lens, version } = self.lens_at(id, WhichVersion::Head).await?;
        let parent = sql!(
            "SELECT parent_lens_id FROM lenses WHERE id = ? AND parent_lens_id IS NOT NULL",
            id
        );
        let parent = match self.db.value(parent).await? {
            Some(parent) => self.find_lens(parent).await?,
            None => None,
        };
        Ok(LensDetails {
            lens,
            parent_lens_id: parent.map(|parent| parent.lens_id),
            semver: version.semver,
            template: version.template,
        })
    }

    async fn find_version(
        &mut self,
        lens: &LensSummary,
        which: WhichVersion,
    ) -> Result<Option<Version>, ToolError> {
        let which = match which {
            WhichVersion::Head => sql!("id = ?", lens.head_version_id),
            WhichVersion::Id(id) => sql!("id = ?", id),
            WhichVersion::Number(number) => sql!("number = ?", number),
        };
        let select = sql!(
            "SELECT ?, lens_id, template_body ? AND ?",
            sql!(VERSION),
            self.versions_of(lens.lens_id),
            which,
        );
        self.db.first(select).await
    }

    fn is_readable_lens(&self, id: Id) -> Sql {
        sql!("id = ? AND status <> 'deleted' AND ?", id, self.readable())
    }

    /// Every path to a version starts here. It looks at the lens again, because a transaction that
    /// writes can see another's deletion between two of its statements.
    fn versions_of(&self, lens: Id) -> Sql {
        sql!(
            "FROM lens_versions WHERE lens_id = ? AND number >= (SELECT ? FROM lenses WHERE ?)",
            lens,
            self.first_readable_version(),
            self.is_readable_lens(lens),
        )
    }
}
