//! Where files are kept, and how many.

use schemars::JsonSchema;
use serde::Deserialize;
use toolrack_core::Secret;

const GIB: u64 = 1 << 30;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct FileSettings {
    /// Where uploads and downloads are kept: file:///FOLDER, s3://BUCKET/PREFIX, or temp: for one process
    /// that may forget. An exposed server with a file tool needs it. Others use a temporary folder.
    pub mcp_files_url: Option<String>,
    /// The address of an S3 service other than Amazon's.
    pub mcp_files_s3_endpoint: Option<String>,
    /// The bucket's region.
    pub mcp_files_s3_region: Option<String>,
    /// The key for the bucket. Without it, the AWS_ variables of the process are used, or else its role.
    pub mcp_files_s3_access_key_id: Option<String>,
    /// That key's secret.
    pub mcp_files_s3_secret_access_key: Option<Secret>,
    /// How long a file and its link last, in seconds.
    #[schemars(range(min = 1, max = 31_536_000))]
    pub mcp_files_ttl_secs: u32,
    /// On stdio, a folder whose files a caller may pass as file: URLs, besides the client's roots.
    pub mcp_files_root: Option<String>,
    /// Origins that files are fetched from even at a private address, separated by commas.
    pub mcp_files_trusted_origins: Option<String>,
    /// The largest file, in bytes. An argument's max_size can only lower it.
    #[schemars(range(min = 1))]
    pub mcp_max_file_bytes: u64,
    /// The bytes that one caller's files may take together. Each file counts as a 10,000th of it or more.
    #[schemars(range(min = 1))]
    pub mcp_max_file_bytes_per_caller: u64,
}

impl Default for FileSettings {
    fn default() -> Self {
        Self {
            mcp_files_url: None,
            mcp_files_s3_endpoint: None,
            mcp_files_s3_region: None,
            mcp_files_s3_access_key_id: None,
            mcp_files_s3_secret_access_key: None,
            mcp_files_ttl_secs: 86_400,
            mcp_files_root: None,
            mcp_files_trusted_origins: None,
            mcp_max_file_bytes: 2 * GIB,
            mcp_max_file_bytes_per_caller: 10 * GIB,
        }
    }
}
