//! The builder's and the server's side of signing in.

use toolrack_core::{
    StartupError, ToolError,
    extension::ServerHandle,
    internal::{Env, Extensions},
};
use toolrack_extensions::sign_in::{Account, GrantInfo, Operator, SignIn, local_extension};

use super::{builder::Builder, handle::Server};

impl Builder {
    /// Decides in code who may sign in, or lets people sign in with your app's own login. A second call
    /// stops startup.
    ///
    /// ```
    /// use toolrack::{Caller, Server, sign_in::{Profile, SignIn}};
    ///
    /// let builder = Server::builder().sign_in(SignIn::with_profile(async |profile: Profile| {
    ///     let is_staff = profile.emails.iter().any(|it| it.ends_with("@example.com"));
    ///     Ok(is_staff.then(|| Caller::user(&profile.id).with_scopes(["orders:read"])))
    /// }));
    /// ```
    pub fn sign_in(mut self, sign_in: SignIn) -> Self {
        self.sign_in.sign_ins.push(sign_in);
        self
    }

    /// Declares a service that each caller can connect, so that tools get their token from
    /// [`access_token`](crate::sign_in::AccessToken::access_token).
    ///
    /// ```
    /// use toolrack::{Secret, Server, sign_in::Account};
    ///
    /// let calendar = Account::new("calendar", "https://calendar.example/authorize", "https://calendar.example/token")
    ///     .client("client-id", Secret::new("client-secret"))
    ///     .scopes(["events.read"]);
    /// let builder = Server::builder().account(calendar);
    /// ```
    pub fn account(mut self, account: Account) -> Self {
        self.sign_in.accounts.push(account);
        self
    }

    /// Sets up what a server has even if it serves no HTTP.
    pub(super) fn set_up_sign_in(
        &self,
        extensions: &mut Extensions,
        serves_http: bool,
        env: &Env,
        server: &ServerHandle,
        problems: &mut StartupError,
    ) -> Operator {
        let provider = env.get("MCP_SIGN_IN");
        if !serves_http {
            let extension = local_extension(self.sign_in.clone(), provider);
            extensions.set_up(extension, env, server, problems);
        }
        Operator::new(server, &self.sign_in, provider.is_some())
    }
}

impl Server {
    /// Who is signed in, and with which clients.
    pub async fn grants(&self) -> Result<Vec<GrantInfo>, ToolError> {
        self.0.operator.grants().await
    }

    /// Ends all grants of the caller with this [owner](crate::Caller::owner), and erases their tokens for
    /// the provider and for their accounts. Every replica refuses them within 30 seconds. Returns whether
    /// there was anything to end.
    pub async fn sign_out(&self, owner: &str) -> Result<bool, ToolError> {
        self.0.operator.sign_out(owner).await
    }

    /// For `check`.
    #[cfg(feature = "cli")]
    pub(crate) fn callback_urls(&self) -> Vec<(&str, String)> {
        self.0.operator.callback_urls()
    }
}
