//! Checks the settings, and puts the extension together.

use std::{collections::HashMap, future::ready, sync::Arc};

use futures_util::future::BoxFuture;
use toolrack_core::{
    Extension, StartError,
    extension::{Route, RouteRequest, ServerHandle},
};

use super::{
    access_token::ProviderName,
    authenticator::SignedIn,
    browser::UsedStates,
    callback,
    client_documents::ClientDocuments,
    clients,
    config::{Method, Setup, SignIn},
    connect::{Accounts, Proof},
    failure::Failure,
    grants::Grants,
    issuer::{Admission, Issuer},
    pages::Reply,
    provider::{self, Provider},
    records::Records,
    rules,
    settings::SignInSettings,
    single_flight::SingleFlight,
    token_endpoint,
    upstream::{Http, Upstream},
    user_tokens::UserTokens,
};
use crate::{address_guard::AddressGuard, oauth::Resources};

const NAME: &str = "sign-in";

/// Lets people sign in if the settings or `setup` say how, and connect the accounts in `setup`.
pub fn extension(setup: Setup) -> Extension {
    Extension::unadvertised(NAME).settings(move |extension, settings: SignInSettings, server| {
        let admission = admission(&setup, &settings);
        let signs_in = !matches!(admission, Ok(None));
        if !signs_in && setup.accounts.is_empty() {
            return Ok(extension);
        }
        let mut problems = Vec::new();
        let admission = admission.map_err(|why| problems.push(why)).ok().flatten();
        let resources = (signs_in || server.is_exposed()).then(|| Resources::new(server));
        if matches!(resources, Some(Err(_))) {
            problems.push("Sign-in and accounts need MCP_PUBLIC_URL, the address that clients use. It must start with https://, unless it is on loopback.".to_owned());
            if !server.is_exposed() {
                problems.push("A server with that setting has no default store, so it also needs MCP_STORE_URL.".to_owned());
            }
        }
        problems.extend(Records::missing_settings(server).map(str::to_owned));
        if !problems.is_empty() {
            return Err(StartError::new(problems.join("\n")));
        }
        let mut accounts = accounts(&setup, server).map_err(StartError::new)?;
        if let Some(Ok(resources)) = resources {
            accounts.public_url = Some(resources.base_url());
            if let Some(admission) = admission {
                let issuer = issuer(&setup, &settings, admission, resources, &accounts);
                accounts.issuer = Some(Arc::new(issuer.map_err(StartError::new)?));
            }
        }
        let accounts = Arc::new(accounts);
        let mut extension = with_accounts(extension, &accounts);
        let mut routes = account_routes(&accounts);
        if let Some(issuer) = &accounts.issuer {
            extension = extension.authenticator(SignedIn::new(issuer.clone()));
            routes.extend(issuer_routes(issuer, &accounts));
        }
        let server = server.clone();
        extension = extension.check_service("store for sign-in", move || read_store(server.clone()));
        Ok(routes.into_iter().fold(extension, Extension::route))
    })
}

async fn read_store(server: ServerHandle) -> Result<(), String> {
    let grants = Grants::new(Records::new(&server)?);
    grants
        .ids_of("")
        .await
        .map(drop)
        .map_err(Failure::into_text)
}

/// For a server that serves no HTTP. Its tools get the tokens that the local user has connected before.
/// `provider` is `MCP_SIGN_IN`.
pub fn local_extension(setup: Setup, provider: Option<&str>) -> Extension {
    let mut extension = Extension::unadvertised(NAME);
    if let Some(name) = provider.and_then(provider::name_of) {
        extension =
            extension.middleware(move |_, next| next.with_extension(ProviderName(name)).run());
    }
    extension.settings(move |extension, (): (), server| {
        // Without a key nothing can have been connected, and the other tools should still work.
        if setup.accounts.is_empty() || server.state_keys(NAME).is_empty() {
            return Ok(extension);
        }
        let accounts = accounts(&setup, server).map_err(StartError::new)?;
        Ok(with_accounts(extension, &Arc::new(accounts)))
    })
}

fn with_accounts(extension: Extension, accounts: &Arc<Accounts>) -> Extension {
    let accounts = accounts.clone();
    extension.middleware(move |_, next| next.with_extension(accounts.clone()).run())
}

/// How people are admitted, unless nobody signs in.
fn admission(setup: &Setup, settings: &SignInSettings) -> Result<Option<Admission>, String> {
    let allow = settings.mcp_sign_in_allow.as_deref();
    let (rules, admit) = match &setup.sign_ins[..] {
        [] if !settings.describes_provider() => return Ok(None),
        [] => (rules::parse(allow.unwrap_or_default())?, None),
        [SignIn { method, on_refresh }] => match method {
            Method::Profile(_) if allow.is_some() => {
                return Err("MCP_SIGN_IN_ALLOW is set, but the builder's .sign_in(..) decides who is allowed. Remove one of the two.".into());
            }
            Method::Profile(admit) => (Vec::new(), Some(admit.clone())),
            Method::Login(_) if settings.describes_provider() => {
                return Err("The builder's .sign_in(..) uses the app's own login, so MCP_SIGN_IN and the provider's settings must be unset.".into());
            }
            Method::Login(login) if !is_page(&login.page) => {
                return Err("The login page in .sign_in(..) must be a path such as /login, or a URL, with no fragment.".into());
            }
            Method::Login(_) if on_refresh.is_none() => {
                return Err("SignIn::with_login(..) needs .on_refresh(..), which looks a user up again each hour. Without it, somebody who has left would stay signed in.".into());
            }
            Method::Login(login) => return Ok(Some(Admission::Login(login.clone()))),
        },
        _ => return Err(".sign_in(..) is called twice; keep one".into()),
    };
    let admits_nobody = rules.is_empty() && admit.is_none();
    let provider = Provider::new(settings, rules);
    if admits_nobody {
        let why = "MCP_SIGN_IN needs MCP_SIGN_IN_ALLOW, which says who may sign in, such as org:acme or email:ada@example.com. The rule `anyone` admits everybody who has an account with the provider.";
        return Err(provider
            .err()
            .map_or(why.into(), |other| format!("{other}\n{why}")));
    }
    let provider = provider?;
    if setup.accounts.iter().any(|it| it.name == provider.name) {
        return Err(format!(
            "the account `{}` has the name of the provider in MCP_SIGN_IN; put its scopes in MCP_SIGN_IN_SCOPES, or rename it",
            provider.name
        ));
    }
    Ok(Some(Admission::Provider(Box::new(provider), admit)))
}

fn is_page(page: &str) -> bool {
    let is_plain = page.chars().all(|c| c.is_ascii_graphic() && c != '#');
    is_plain && (page.starts_with('/') || url::Url::parse(page).is_ok())
}

fn accounts(setup: &Setup, server: &ServerHandle) -> Result<Accounts, String> {
    let mut declared = HashMap::new();
    for account in &setup.accounts {
        let name = &account.name;
        let problem = |why| format!("the account {name:?} is not valid: {why}");
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        if name.is_empty() || !name.chars().all(is_allowed) {
            return Err(problem("its name may hold only letters, digits, - and _"));
        }
        let upstream = Upstream::new(account, Http::for_service(&account.token_url)?);
        let upstream = Arc::new(upstream.map_err(problem)?);
        if declared.insert(name.clone(), upstream).is_some() {
            return Err(problem("it is declared twice"));
        }
    }
    let records = Records::new(server)?;
    Ok(Accounts {
        declared,
        issuer: None,
        public_url: None,
        used_states: UsedStates::default(),
        user_tokens: UserTokens::new(records.clone()),
        records,
    })
}

fn issuer(
    setup: &Setup,
    settings: &SignInSettings,
    admission: Admission,
    resources: Resources,
    accounts: &Accounts,
) -> Result<Issuer, String> {
    let trusted = settings.mcp_sign_in_trusted_origins.as_deref();
    let guard = AddressGuard::new(trusted.unwrap_or_default());
    let guard = guard.map_err(|why| format!("MCP_SIGN_IN_TRUSTED_ORIGINS: {why}"))?;
    Ok(Issuer {
        url: resources.base_url(),
        resources,
        admission,
        on_refresh: setup.sign_ins.first().and_then(|it| it.on_refresh.clone()),
        records: accounts.records.clone(),
        grants: Grants::new(accounts.records.clone()),
        user_tokens: accounts.user_tokens.clone(),
        documents: ClientDocuments::new(guard),
        refreshing: SingleFlight::default(),
    })
}

type Page<'a> = BoxFuture<'a, Result<Reply, Failure>>;

/// Makes a route's handler of a function that answers a browser.
fn page<T: Clone + Send + Sync + 'static>(
    server: &ServerHandle,
    state: T,
    answer: for<'a> fn(&'a T, &'a RouteRequest) -> Page<'a>,
) -> impl Fn(RouteRequest) -> BoxFuture<'static, toolrack_core::extension::RouteResult> + use<T> {
    let server = server.clone();
    move |request| {
        let (server, state) = (server.clone(), state.clone());
        Box::pin(async move {
            let reply = answer(&state, &request).await;
            reply.unwrap_or_else(Reply::from).into_response(&server)
        })
    }
}

fn issuer_routes(issuer: &Arc<Issuer>, accounts: &Arc<Accounts>) -> Vec<Route> {
    let server = &issuer.records.server;
    let authorize = page(server, issuer.clone(), |it, request| {
        Box::pin(it.authorize(request))
    });
    let consent = page(server, issuer.clone(), |it, request| {
        Box::pin(it.consent(request))
    });
    let callback = page(
        server,
        (issuer.clone(), accounts.clone()),
        |(issuer, accounts), request| Box::pin(callback::from_provider(issuer, accounts, request)),
    );
    let (for_token, for_revoke) = (issuer.clone(), issuer.clone());
    let mut routes = vec![
        Route::post("/oauth/register", |it| ready(clients::register(&it.body))),
        Route::get("/oauth/authorize", authorize),
        Route::post("/oauth/consent", consent),
        Route::get("/oauth/callback", callback),
        Route::post("/oauth/token", move |it| {
            token_endpoint::token(for_token.clone(), it)
        }),
        Route::post("/oauth/revoke", move |it| {
            token_endpoint::revoke(for_revoke.clone(), it)
        }),
    ];
    routes.extend(connect_routes(accounts, Proof::SignIn));
    routes.into_iter().map(Route::public).collect()
}

fn account_routes(accounts: &Arc<Accounts>) -> Vec<Route> {
    let callbacks = accounts.declared.keys().map(|name| {
        let state = (accounts.clone(), name.clone());
        let callback = page(
            &accounts.records.server,
            state,
            |(accounts, name), request| Box::pin(accounts.callback(name, request)),
        );
        Route::get(format!("/oauth/callback/{name}"), callback).public()
    });
    let mut routes: Vec<_> = callbacks.collect();
    if !routes.is_empty() {
        routes.extend(connect_routes(accounts, Proof::Session));
    }
    routes
}

fn connect_routes(accounts: &Arc<Accounts>, proof: Proof) -> [Route; 2] {
    let server = &accounts.records.server;
    let state = (accounts.clone(), proof);
    let show = page(server, state.clone(), |(it, proof), request| {
        Box::pin(it.show(*proof, request))
    });
    let submit = page(server, state, |(it, proof), request| {
        Box::pin(it.submit(*proof, request))
    });
    [
        Route::get(proof.path(), show),
        Route::post(proof.path(), submit),
    ]
}
