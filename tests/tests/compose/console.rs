//! The console, run in its container.

use std::{
    io::{BufRead, BufReader},
    net::{TcpListener, TcpStream},
    os::unix::process::CommandExt,
    process::Stdio,
};

use doorkeep_tests::{Json, send_http_request, wait_until};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::project::{Project, get_repository_root};

#[test]
#[ignore = "needs Docker"]
fn printed_link_signs_in_from_host_and_all_services_respond() {
    let project = Project::start_new(&[]);
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut command = project.create_command(get_repository_root().join("deploy/doorkeep"));
    command.args(["console", "--json"]).env("DOORKEEP_CONSOLE_PORT", address.port().to_string());
    let mut console = command.process_group(0).stdout(Stdio::piped()).spawn().unwrap();
    let mut links = BufReader::new(console.stdout.take().unwrap()).lines();
    let link: Json = serde_json::from_str(&links.next().unwrap().unwrap()).unwrap();
    let code = link["url"].expect_str().strip_prefix(&format!("http://{address}/#login=")).unwrap();

    let call_api = |method: &str, key: &str| {
        let headers = [("Authorization", &*format!("Bearer {key}")), ("Content-Type", "application/json")];
        send_http_request(address, &format!("POST /api/{method}"), &headers, "{}").body
    };
    let key = call_api("console/SignIn", code)["key"].expect_str().to_owned();
    assert_eq!(call_api("trust/GetStatus", &key)["mode"], "enforce");
    assert_eq!(call_api("ingress/GetStatus", &key)["relay"]["state"], "connected");
    assert_eq!(call_api("session/GetStatus", &key)["running"], 0);

    // Equivalent to Ctrl-C.
    kill_process_group(Pid::from_child(&console), Signal::INT).unwrap();
    console.wait().unwrap();
    wait_until("the port to close", || TcpStream::connect(address).is_err());
}
