//! The address guard as a function. Nothing is sent but to a mock on loopback.

use http::Method;
use toolrack_extensions::address_guard::{
    AddressGuard, Addrs, Name, Resolve, Resolving, is_public,
};

use super::*;

#[test]
fn only_addresses_on_the_internet_are_public() {
    let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 169.254.169.254 168.63.129.16 172.31.255.255 192.0.0.192 \
        192.168.0.1 198.19.0.1 224.0.0.1 255.255.255.255 :: ::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 \
        64:ff9b:1::1 2001::1 2001:db8::1 2002:a00:1::1 fc00::1 fd00:ec2::254 fe80::1 ff02::1";
    for address in private.split(' ') {
        assert!(!is_public(address.parse().unwrap()), "{address}");
    }
    for address in
        "1.1.1.1 100.128.0.1 172.32.0.1 ::ffff:1.1.1.1 64:ff9b::101:101 2606:4700::1".split(' ')
    {
        assert!(is_public(address.parse().unwrap()), "{address}");
    }
}

#[test]
fn a_literal_address_is_refused_in_any_spelling() {
    let guard = AddressGuard::new("http://127.0.0.1:7").unwrap();
    let is_allowed = |url: &str| guard.request(Method::GET, url.parse().unwrap()).is_ok();
    let refused = "https://127.0.0.1/ https://2130706433/ https://0x7f.1/ https://[::ffff:7f00:1]/ \
        http://client.test/ https://a@client.test/ file:///etc/hosts http://127.0.0.1:8/ https://127.0.0.1:7/";
    for url in refused.split(' ') {
        assert!(!is_allowed(url), "{url}");
    }
    assert!(is_allowed("https://client.test/a") && is_allowed("http://127.0.0.1:7/a"));
}

struct ToLoopback;

impl Resolve for ToLoopback {
    fn resolve(&self, _: Name) -> Resolving {
        Box::pin(async {
            Ok(Box::new([std::net::SocketAddr::from(([127, 0, 0, 1], 0))].into_iter()) as Addrs)
        })
    }
}

#[tokio::test]
async fn a_name_that_resolves_to_a_private_address_needs_trust() {
    let mock = Mock::start().await;
    let origin = mock.url.replace("127.0.0.1", "client.test");
    let guard = AddressGuard::with_resolver(&origin, Arc::new(ToLoopback)).unwrap();
    let get = async |url: String| {
        guard
            .request(Method::GET, url.parse().unwrap())
            .unwrap()
            .send()
            .await
    };
    let error = get(origin.replace("http:", "https:")).await.unwrap_err();
    assert!(format!("{error:?}").contains("not public"), "{error:?}");
    assert_eq!(
        get(format!("{origin}/moved.json")).await.unwrap().status(),
        302
    );
    assert_eq!(mock.state().requests, ["/moved.json"]);
}
