use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

/// A folder outside this repository, whose workspace a new package would otherwise join.
pub struct Folder {
    _root: TempDir,
    pub path: PathBuf,
}

impl Folder {
    pub fn empty() -> Self {
        let root = TempDir::new().unwrap();
        Self {
            path: root.path().to_owned(),
            _root: root,
        }
    }

    /// The folder of a new server, `shop`.
    pub fn server() -> Self {
        let mut folder = Self::empty();
        folder.scaffold("new shop");
        folder.path.push("shop");
        folder
    }

    pub fn scaffolder(&self, subfolder: &str, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cargo-toolrack"));
        command
            .arg("toolrack")
            .args(words.split(' '))
            .current_dir(self.path.join(subfolder));
        command
    }

    #[track_caller]
    pub fn scaffold(&self, words: &str) -> String {
        self.scaffold_in("", words)
    }

    #[track_caller]
    pub fn scaffold_in(&self, subfolder: &str, words: &str) -> String {
        succeed(&mut self.scaffolder(subfolder, words))
    }

    /// The command must fail, say `why`, and leave every file and folder as it was.
    #[track_caller]
    pub fn refuses(&self, words: &str, why: &str) {
        let before = snapshot(&self.path);
        let output = self.scaffolder("", words).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && message.contains(why),
            "`{words}` said: {message}"
        );
        assert_eq!(snapshot(&self.path), before, "`{words}` changed something");
    }

    #[track_caller]
    pub fn cargo(&self, words: &str) -> String {
        succeed(&mut self.cargo_command(words))
    }

    /// Gives stdout.
    #[track_caller]
    pub fn cargo_fails(&self, words: &str) -> String {
        let output = self.cargo_command(words).output().unwrap();
        assert!(!output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs Cargo offline, with a target folder that outlasts the test.
    fn cargo_command(&self, words: &str) -> Command {
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("scaffolded");
        let mut command = Command::new(env!("CARGO"));
        command.args(words.split(' ')).current_dir(&self.path);
        command
            .env("CARGO_NET_OFFLINE", "true")
            .env("CARGO_PROFILE_DEV_DEBUG", "false");
        command
            .env("CARGO_TARGET_DIR", &target)
            .env("CARGO_BUILD_BUILD_DIR", &target);
        // Otherwise rustup obeys a toolchain file that some dependency ships.
        command.envs(option_env!("RUSTUP_TOOLCHAIN").map(|name| ("RUSTUP_TOOLCHAIN", name)));
        command
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path.join(file)).unwrap()
    }

    pub fn write(&self, file: &str, contents: impl AsRef<[u8]>) {
        let file = self.path.join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, contents).unwrap();
    }
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Gives stdout.
#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let (stdout, stderr) = (
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    assert!(output.status.success(), "{command:?}\n{stdout}\n{stderr}");
    stdout.into_owned()
}

fn snapshot(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut all = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            all.extend(snapshot(&path));
        }
        all.insert(path.clone(), fs::read(path).unwrap_or_default());
    }
    all
}
