//! The override file that enables TLS between the containers.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::project::{Project, expect_failure, expect_success, get_repository_root};

#[test]
#[ignore = "needs Docker"]
fn all_connections_use_tls_and_client_without_ca_fails() {
    let project = Project::start_new(&["deploy/tls/docker-compose.yml"]);
    project.grant_test_peer();
    project.assert_echo("over TLS");

    let directory = tempfile::tempdir().unwrap();
    let settings = fs::read_to_string(get_repository_root().join("deploy/tls/doorkeep.toml")).unwrap();
    let without_authority = settings.replace("ca = ", "# ca = ");
    let without_tls = settings.replace("https:", "http:").replace("wss:", "ws:");
    let check_all_services = |settings: &str| {
        let file = directory.path().join("doorkeep.toml");
        fs::write(&file, settings).unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();
        let mount = format!("{}:/var/lib/doorkeep/doorkeep.toml:ro", file.display());
        let script = "for it in relay ingress trust session; do doorkeep health $it 2>&1; done; true";
        let run = ["run", "-T", "--rm", "--volume", &mount, "--entrypoint", "sh", "doorkeep", "-c", script];
        expect_success(project.run_compose(&run))
    };
    for (settings, expected) in
        [(&settings, "is ready"), (&without_authority, "UnknownIssuer"), (&without_tls, "does not answer")]
    {
        let responses = check_all_services(settings);
        assert_eq!(responses.matches(expected).count(), 4, "{responses}");
    }

    let authority = directory.path().join("ca.pem");
    fs::write(&authority, expect_success(project.run_shell("trust", "cat public/ca.pem"))).unwrap();
    let bearer = format!("authorization: Bearer {}", project.get_operator_token());
    let call_with_authority = |name| {
        project.get_status_with_grpcurl(&[
            "-cacert",
            authority.to_str().unwrap(),
            "-authority",
            name,
            "-H",
            &bearer,
        ])
    };
    assert!(expect_success(call_with_authority("trust")).contains("MODE_ENFORCE"));
    assert!(expect_failure(call_with_authority("session")).contains("certificate is valid for trust,"));
}
