// Neither call reads the other's crate, so only rustc can object, as where no metadata is found.
toolrack::link!(fixture_orders);
toolrack::link!(fixture_twin);

fn main() {}
