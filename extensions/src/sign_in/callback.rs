//! Where the provider sends the browser back.

use toolrack_core::{Secret, extension::RouteRequest, util::excerpt};

use super::{
    authorize::DENIED,
    browser::{Pending, Purpose},
    connect::Accounts,
    failure::Failure,
    issuer::Issuer,
    messages::Params,
    pages::Reply,
    provider::Provider,
    records::Stored,
    user_tokens::UserToken,
};

pub(super) async fn from_provider(
    issuer: &Issuer,
    accounts: &Accounts,
    request: &RouteRequest,
) -> Result<Reply, Failure> {
    let provider = issuer.provider();
    let provider = provider.ok_or(Failure::Refused("This server has no provider."))?;
    let params = Params::of_query(request)?;
    let state = params.get("state").unwrap_or_default();
    let browser = issuer.browser(&request.head);
    let (pending, removals) = browser.take_pending(&issuer.callback(), state)?;
    accounts.used_states.spend(state)?;
    let reply = finish(issuer, provider, accounts, request, &params, pending).await;
    Ok(reply.unwrap_or_else(Reply::from).with_cookies(removals))
}

async fn finish(
    issuer: &Issuer,
    provider: &Provider,
    accounts: &Accounts,
    request: &RouteRequest,
    params: &Params,
    pending: Pending,
) -> Result<Reply, Failure> {
    if !provider.is_issuer(params.get("iss")).await? {
        return Err(Failure::Refused(
            "This answer does not come from the server's provider.",
        ));
    }
    let denial = match &pending.purpose {
        Purpose::SignIn { terms, state } => {
            Some(issuer.error_url(&terms.redirect_uri, state.as_deref(), DENIED))
        }
        _ => None,
    };
    let Some(code) = params.upstream_code()? else {
        return Ok(denial.map_or_else(Reply::not_connected, Reply::redirect));
    };
    let upstream = provider.upstream().await?;
    let tokens = upstream
        .redeem(code, &issuer.callback(), &pending.verifier)
        .await?;
    let access_token = Secret::new(&tokens.access_token);
    let id_token = tokens.id_token.as_deref();
    let profile = provider
        .profile(access_token, id_token, pending.nonce.as_deref())
        .await?;
    let (name, id) = (profile.name(), profile.id.clone());
    let Some(person) = issuer.admit(profile).await? else {
        tracing::info!(target: "toolrack", user = excerpt(&id), "sign-in refused, since this user is not allowed");
        return Ok(Reply::not_allowed(name.as_deref(), &id, denial.as_ref()));
    };
    let owner = person.owner();
    if let Purpose::Identify(link) = &pending.purpose
        && !accounts.is_for(link, &owner)
    {
        return Ok(Reply::other_user());
    }
    let key = UserToken::key(&owner, person.provider_token.as_deref().unwrap_or_default());
    issuer.user_tokens.save(&key, upstream, tokens).await?;
    match pending.purpose {
        Purpose::SignIn { terms, state } => {
            // The grant takes its id from our `state`, so that a `state` makes one grant.
            let id = params.get("state").unwrap_or_default();
            issuer.issue_code(id, terms, state.as_deref(), person).await
        }
        Purpose::Identify(link) if accounts.is_declared(&link.service) => {
            accounts.send_to_service(&request.head, link.service, owner)
        }
        _ => Ok(Reply::connected()),
    }
}
