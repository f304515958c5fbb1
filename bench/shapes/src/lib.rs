//! The types and the tool names that every Rust server of the benchmark shares.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
pub struct Addends {
    pub a: f64,
    pub b: f64,
}

#[derive(Deserialize, JsonSchema)]
pub struct Customer {
    #[schemars(length(min = 1, max = 100))]
    pub name: String,
    #[schemars(length(min = 2, max = 2))]
    pub country: String,
    pub tier: Tier,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    Basic,
    Gold,
}

#[derive(Deserialize, JsonSchema)]
pub struct Line {
    #[schemars(length(min = 1, max = 32))]
    pub sku: String,
    #[schemars(range(min = 1, max = 1000))]
    pub quantity: u32,
    #[schemars(range(max = 1_000_000))]
    pub cents: u32,
}

#[derive(Serialize, JsonSchema)]
pub struct Quote {
    pub customer: String,
    pub cents: u64,
}

pub fn quote(customer: Customer, lines: &[Line]) -> Quote {
    let cents: u64 = lines
        .iter()
        .map(|line| u64::from(line.quantity) * u64::from(line.cents))
        .sum();
    let percent = if customer.tier == Tier::Gold { 90 } else { 100 };
    Quote {
        customer: customer.name,
        cents: cents * percent / 100,
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Stock {
    pub items: Vec<Item>,
}

#[derive(Serialize, JsonSchema)]
pub struct Item {
    pub sku: String,
    pub name: String,
    pub quantity: u32,
    pub price: f64,
    pub is_active: bool,
}

/// Each item is about 100 bytes of JSON.
pub fn stock(count: u32) -> Stock {
    let item = |n| Item {
        sku: format!("SKU-{n:06}"),
        name: "Hex bolt, zinc plated".to_owned(),
        quantity: 100 + n % 900,
        price: f64::from(1000 + n % 9000) / 100.0,
        is_active: true,
    };
    Stock {
        items: (0..count).map(item).collect(),
    }
}

/// Calls a macro with the 45 names that bring each server to 50 tools.
#[macro_export]
macro_rules! with_filler_names {
    ($define:ident) => {
        $define!(
            find_00 find_01 find_02 find_03 find_04 find_05 find_06 find_07 find_08 find_09
            find_10 find_11 find_12 find_13 find_14 find_15 find_16 find_17 find_18 find_19
            find_20 find_21 find_22 find_23 find_24 find_25 find_26 find_27 find_28 find_29
            find_30 find_31 find_32 find_33 find_34 find_35 find_36 find_37 find_38 find_39
            find_40 find_41 find_42 find_43 find_44
        );
    };
}
