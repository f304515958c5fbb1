use std::{fs, path::PathBuf, process::Command};

use serde_json::Value;
use tempfile::TempDir;

pub const FIXTURE: &str = env!("CARGO_BIN_EXE_fixture");

/// A user's home folder, which outlasts one command. Commands run in its `project`.
pub struct Home {
    folder: TempDir,
    pub env: Vec<(&'static str, String)>,
}

impl Home {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join("project")).unwrap();
        let env = Vec::new();
        Self { folder, env }
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    pub fn write(&self, file: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), contents).unwrap();
    }

    #[track_caller]
    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    #[track_caller]
    pub fn json(&self, file: &str) -> Value {
        serde_json::from_str(&self.read(file)).unwrap()
    }

    /// Gives stdout, or stderr if the command fails.
    fn try_run(&self, words: &str) -> Result<String, String> {
        let output = Command::new(FIXTURE)
            .args(words.split(' '))
            .current_dir(self.path("project"))
            .env_clear()
            .envs(["HOME", "USERPROFILE", "APPDATA"].map(|name| (name, self.folder.path())))
            .envs(
                ["SystemRoot", "TEMP"]
                    .iter()
                    .filter_map(|name| Some((name, std::env::var_os(name)?))),
            )
            .envs(self.env.clone())
            .output()
            .unwrap();
        match output.status.success() {
            true => Ok(String::from_utf8(output.stdout).unwrap()),
            false => Err(String::from_utf8(output.stderr).unwrap()),
        }
    }

    #[track_caller]
    pub fn run(&self, words: &str) -> String {
        self.try_run(words).expect(words)
    }

    /// The command must fail, say `why`, and leave `file` as it was. Gives the message.
    #[track_caller]
    pub fn refuses(&self, words: &str, why: &str, file: &str) -> String {
        let before = fs::read(self.path(file)).ok();
        let message = self.try_run(words).expect_err(words);
        assert!(message.contains(why), "`{words}` said: {message}");
        assert_eq!(fs::read(self.path(file)).ok(), before, "{words}");
        message
    }
}
