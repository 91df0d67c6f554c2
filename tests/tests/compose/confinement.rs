//! Confinement in the session container, which has no privileges and no user namespaces.

use crate::project::Project;

#[test]
#[ignore = "needs Docker"]
fn confined_agent_can_access_only_its_workspace() {
    let project = Project::start_new(&["tests/tests/compose/confined/docker-compose.yml"]);
    let peer = project.run_json(&["peer", "id"]);
    for (level, expected) in
        [("verified", "workspace"), ("trusted", "workspace database tmux signal processes")]
    {
        project.run_json(&["trust", "grant", peer["fingerprint"].expect_str(), "--level", level]);
        assert_eq!(project.run_json(&["peer", "send", "try", "--wait", "60s"])["answer"], expected);
    }
}
