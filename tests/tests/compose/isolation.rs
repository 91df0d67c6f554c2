//! The secrets, privileges and network access of each container.

use crate::project::{Project, SERVICES, combine_output, expect_failure, expect_success};

#[test]
#[ignore = "needs Docker"]
fn container_has_only_own_secrets_and_no_privileges() {
    let project = Project::start_new(&[]);
    let token = project.get_operator_token();
    for (service, directory) in SERVICES.into_iter().zip(["relay", "ingress", "trust", "session"]) {
        let nonempty_directories =
            expect_success(project.run_shell(service, "find * -mindepth 1 -printf '%H\\n' | sort -u"));
        let mut expected = [directory, "public"];
        expected.sort();
        assert_eq!(nonempty_directories, expected.join("\n"), "{service}");
        assert_eq!(
            expect_success(project.run_shell(service, "ls public")),
            "agent.pub\nagent.sha256\ningress.sha256\nlisted\noperator.sha256"
        );

        // Write access to a digest would allow choosing the operator's token.
        for path in ["public/operator.sha256", "operator/token"] {
            let error = expect_failure(project.run_shell(service, &format!("touch {path}")));
            assert!(error.contains("Read-only"), "{service}, {path}: {error}");
        }

        let status = expect_success(project.run_shell(service, "cat /proc/1/status"));
        for line in ["Uid:\t10001\t10001", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1"] {
            assert!(status.contains(line), "{service} lacks {line}");
        }

        let container = project.inspect_container(service);
        assert!(!container.to_string().contains(&token), "{service}");
        let mounts = container["Mounts"].expect_array();
        assert!(mounts.iter().all(|mount| mount["Type"] == "volume" || mount["RW"] == false), "{mounts:?}");
        let ports = container["NetworkSettings"]["Ports"].as_object().unwrap();
        let hosts: Vec<_> = ports.values().flat_map(|to| to.expect_array()).map(|to| &to["HostIp"]).collect();
        assert_eq!(hosts, ["127.0.0.1"], "{service}");
    }
    assert!(!combine_output(&project.run_compose(&["logs"])).contains(&token));
}

#[test]
#[ignore = "needs Docker"]
fn session_container_reaches_ingress_but_not_trust_relay_or_service_memory() {
    let project = Project::start_new(&[]);
    expect_success(project.run_shell("session", "doorkeep health ingress"));
    for service in ["trust", "relay"] {
        let error = expect_failure(project.run_shell("session", &format!("doorkeep health {service}")));
        assert!(error.contains("does not answer"), "{error}");
    }

    // The kernel makes root the owner of `/proc/PID/mem` when the process is not dumpable.
    let owner = "stat -c %U $(dirname $(grep -l '^doorkeep-sess' /proc/[0-9]*/comm))/mem";
    assert_eq!(expect_success(project.run_shell("session", owner)), "root");
}
