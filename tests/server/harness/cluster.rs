//! A real cluster of three primaries.

use super::{Server, wait_until};

pub struct Cluster {
    pub nodes: [Server; 3],
    pub ids: [String; 3],
}

impl Cluster {
    pub fn start() -> Self {
        let nodes = [(); 3].map(|()| Server::with("cluster-enabled yes"));
        let bus = nodes[0].client().get::<[String; 2]>("CONFIG GET cluster-port")[1].clone();
        for (index, (node, slots)) in
            nodes.iter().zip(["0 5460", "5461 10922", "10923 16383"]).enumerate()
        {
            node.client().run(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
            node.client().run(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
            node.client().run(&format!("CLUSTER MEET 127.0.0.1 {} {bus}", nodes[0].port));
        }
        for node in &nodes {
            let mut client = node.client();
            wait_until("the cluster forms", || {
                client.get::<String>("CLUSTER INFO").contains("cluster_state:ok")
            });
        }
        Self { ids: nodes.each_ref().map(|node| node.client().get("CLUSTER MYID")), nodes }
    }
}
