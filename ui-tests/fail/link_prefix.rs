toolrack::link!(fixture_orders as);
toolrack::link!(fixture_orders as _);
toolrack::link!(fixture_orders as _shop);
toolrack::link!(#[exclude] fixture_orders as shop);

fn main() {}
