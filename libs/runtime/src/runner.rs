//! Running services. Each gets a thread, a runtime and telemetry of its own, whether or not it shares
//! the process.

use std::{process::ExitCode, sync::Arc, thread::JoinHandle, time::Duration};

use anyhow::{Result, anyhow};
use clap::{CommandFactory, FromArgMatches};
use doorkeep_config::{Home, HomeOption, Settings};
use doorkeep_telemetry::Telemetry;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio_util::sync::CancellationToken;

use crate::{
    definition::{Context, ServiceDefinition},
    signals::listen_for_stop_signal,
};

const OPEN_FILES: u64 = 8192;
/// A name lookup cannot be cancelled, and one for an absent collector may outlast a stop's grace period.
const BLOCKING_WORK_TIMEOUT: Duration = Duration::from_secs(1);

/// The `main` of a service that runs alone.
pub fn run_standalone(definition: ServiceDefinition, description: &'static str) -> ExitCode {
    #[derive(clap::Parser)]
    #[command(version)]
    struct Options {
        #[command(flatten)]
        home: HomeOption,
    }
    let matches = Options::command().name(definition.id.binary_name).about(description).get_matches();
    let outcome = Options::from_arg_matches(&matches).map_err(Into::into).and_then(|options| {
        let home = options.home.locate_home()?;
        let settings = Settings::load(&home)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(run_until_signal(&home, settings, &[definition], || ()))
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{}: {error:#}", definition.id.binary_name);
            ExitCode::FAILURE
        }
    }
}

/// Runs the services until a signal or a failure.
pub async fn run_until_signal(
    home: &Home,
    settings: Settings,
    definitions: &[ServiceDefinition],
    on_started: impl FnOnce(),
) -> Result<()> {
    let signalled = listen_for_stop_signal()?;
    let until_signalled = async {
        on_started();
        signalled.await;
    };
    run_during(home, settings, definitions, until_signalled).await
}

/// Starts the services in order, does `work` unless one of them fails, and stops them in reverse.
pub async fn run_during<T>(
    home: &Home,
    settings: Settings,
    definitions: &[ServiceDefinition],
    work: impl Future<Output = T>,
) -> Result<T> {
    abort_on_panic();
    // Clock steps are measured from the first call.
    doorkeep_system::clock::now_monotonic();
    raise_open_file_limit();
    let _locks =
        definitions.iter().map(|definition| home.lock_service(definition.id)).collect::<Result<Vec<_>>>()?;

    let (settings, any_ended) = (Arc::new(settings), CancellationToken::new());
    let mut running = Vec::new();
    for &definition in definitions {
        let service = RunningService::start(definition, home.clone(), settings.clone(), any_ended.clone())?;
        let has_started = any_ended.run_until_cancelled(service.started.cancelled()).await.is_some();
        running.push(service);
        if !has_started {
            break;
        }
    }
    let done = any_ended.run_until_cancelled(work).await;
    let stopped: Vec<_> = running.into_iter().rev().map(RunningService::stop).collect();
    stopped.into_iter().collect::<Result<()>>()?;
    done.ok_or_else(|| anyhow!("a service stopped by itself"))
}

/// Several ports full of connections need more than the usual 1,024 descriptors.
pub fn raise_open_file_limit() {
    let open_files = getrlimit(Resource::Nofile);
    let limit = open_files.current.max(Some(OPEN_FILES.min(open_files.maximum.unwrap_or(OPEN_FILES))));
    setrlimit(Resource::Nofile, Rlimit { current: open_files.current.and(limit), ..open_files }).ok();
}

/// A service with one dead task would look alive while it does nothing.
fn abort_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
}

struct RunningService {
    stop: CancellationToken,
    started: CancellationToken,
    thread: JoinHandle<Result<()>>,
}

impl RunningService {
    fn start(
        definition: ServiceDefinition,
        home: Home,
        settings: Arc<Settings>,
        ended: CancellationToken,
    ) -> Result<Self> {
        let (stop, started) = (CancellationToken::new(), CancellationToken::new());
        let (stop_token, started_token) = (stop.clone(), started.clone());
        let run_service = move || {
            let _ended = ended.drop_guard();
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let (telemetry, subscriber) =
                runtime.block_on(async { Telemetry::start(definition.id.binary_name) })?;
            let _subscribed = tracing::dispatcher::set_default(&subscriber);
            let context = Context {
                service: definition.id,
                home,
                settings,
                telemetry: telemetry.clone(),
                stop: stop_token,
                started: started_token,
            };
            let outcome = runtime.block_on((definition.run)(context));
            runtime.block_on(telemetry.flush());
            // Tasks that log as they are dropped still have their subscriber.
            runtime.shutdown_timeout(BLOCKING_WORK_TIMEOUT);
            outcome
        };
        let thread = std::thread::Builder::new().name(definition.id.key.into()).spawn(run_service)?;
        Ok(Self { stop, started, thread })
    }

    fn stop(self) -> Result<()> {
        self.stop.cancel();
        self.thread.join().map_err(|_| anyhow!("a service panicked"))?
    }
}
