use toolrack::prelude::*;

#[mcp_domain]
struct Math;

#[mcp_tools]
impl Math {
    /// Adds.
    #[mcp_tool]
    async fn add(&self) {
        let _count = std::rc::Rc::new(1);
        std::future::ready(()).await;
    }
}

fn main() {}
