//! The handlers of `TrustService`.

use std::{future::ready, sync::Arc};

use doorkeep_config::Settings;
use doorkeep_domain::MINUTE;
use doorkeep_policy::{self as policy, Operation};
use doorkeep_proto::{
    from_proto_duration,
    trust::v1::{trust_service_server::TrustService, *},
};
use doorkeep_rpc::response::{ResponseStream, RpcResult, run_detached, stream_pages, to_response};
use doorkeep_system::clock;
use doorkeep_threadline::PublicKey;
use futures_util::{Stream, StreamExt, stream};
use tokio_stream::wrappers::{BroadcastStream, WatchStream, errors::BroadcastStreamRecvError::Lagged};
use tokio_util::sync::CancellationToken;
use tonic::Request;

use crate::{
    admin::{Admin, dismissal, grants, import, pairing},
    api::{decode::*, encode::*},
    engine::SharedEngine,
    error::InputError,
    notifier::Notifier,
    pipeline::VerdictPipeline,
    queries::{AuditRange, TrustQueries},
    statistics::SharedStatistics,
    store::verdict_codec::{encode_record, encode_verdict},
};

const DEFAULT_PERIOD_COUNT: u32 = 60;

pub struct GrpcHandlers {
    pub pipeline: VerdictPipeline,
    pub engine: SharedEngine,
    pub statistics: SharedStatistics,
    pub admin: Arc<Admin>,
    pub queries: Arc<TrustQueries>,
    pub notifier: Arc<Notifier>,
    pub local_key: PublicKey,
    pub settings: Arc<Settings>,
    pub stop: CancellationToken,
}

impl GrpcHandlers {
    /// An open stream would otherwise delay the shutdown.
    fn stream_until_stop<T: 'static>(
        &self,
        items: impl Stream<Item = T> + Send + 'static,
    ) -> ResponseStream<T> {
        items.map(Ok).take_until(self.stop.clone().cancelled_owned()).boxed()
    }
}

#[tonic::async_trait]
impl TrustService for GrpcHandlers {
    type WatchChangesStream = ResponseStream<WatchChangesResponse>;
    type WatchVerdictsStream = ResponseStream<WatchVerdictsResponse>;
    type ListProfilesStream = ResponseStream<ListProfilesResponse>;
    type ListAuditStream = ResponseStream<ListAuditResponse>;
    type ListPendingStream = ResponseStream<ListPendingResponse>;

    async fn judge(&self, request: Request<JudgeRequest>) -> RpcResult<JudgeResponse> {
        let verdicts = self.pipeline.judge_batch(decode_requests(request.into_inner().asks)?)?;
        to_response(JudgeResponse { verdicts: verdicts.into_iter().map(encode_verdict).collect() })
    }

    async fn recheck(&self, request: Request<RecheckRequest>) -> RpcResult<RecheckResponse> {
        let verdicts = self.engine.lock().recheck_batch(&decode_requests(request.into_inner().asks)?)?;
        to_response(RecheckResponse { verdicts: verdicts.into_iter().map(encode_verdict).collect() })
    }

    async fn simulate(&self, request: Request<SimulateRequest>) -> RpcResult<SimulateResponse> {
        let request = request.get_ref();
        let route = request.route().to_domain().unwrap_or(policy::Route::Plaintext);
        let operation = Operation::from_name_or_message(&request.operation);
        let verdict = self.engine.lock().simulate_verdict(&request.sender, operation, route)?;
        to_response(SimulateResponse { verdict: Some(encode_verdict(verdict)) })
    }

    async fn get_keys(&self, request: Request<GetKeysRequest>) -> RpcResult<GetKeysResponse> {
        let (engine, mut public_keys) = (self.engine.lock(), Vec::new());
        for peer in decode_fingerprints(&request.get_ref().fingerprints)? {
            public_keys.extend(engine.find_public_key(peer)?.map(const_hex::encode));
        }
        to_response(GetKeysResponse { public_keys })
    }

    async fn plan_send(&self, request: Request<PlanSendRequest>) -> RpcResult<PlanSendResponse> {
        let PlanSendRequest { peer, operation, is_reply } = request.into_inner();
        let plan =
            self.engine.lock().plan_send(&peer, Operation::from_name_or_message(&operation), is_reply)?;
        to_response(PlanSendResponse {
            fingerprint: plan.peer.to_string(),
            seal_to: plan.sealing_key.map_or_default(const_hex::encode),
            refusal: plan.refusal.map_or(0, Reason::to_number),
        })
    }

    async fn find_judgements(
        &self,
        request: Request<FindJudgementsRequest>,
    ) -> RpcResult<FindJudgementsResponse> {
        let records = self.statistics.lock().find_verdicts(&request.into_inner().message_id.into());
        to_response(FindJudgementsResponse { judgements: records.into_iter().map(encode_record).collect() })
    }

    async fn watch_changes(&self, _: Request<WatchChangesRequest>) -> RpcResult<Self::WatchChangesStream> {
        let changes = WatchStream::new(self.notifier.subscribe_to_changes());
        to_response(self.stream_until_stop(changes.map(|()| WatchChangesResponse {})))
    }

    async fn watch_verdicts(&self, _: Request<WatchVerdictsRequest>) -> RpcResult<Self::WatchVerdictsStream> {
        let mut missed_count = 0;
        let feed = BroadcastStream::new(self.statistics.lock().subscribe_to_verdicts());
        to_response(self.stream_until_stop(feed.filter_map(move |item| {
            ready(match item {
                Ok(record) => Some(WatchVerdictsResponse {
                    judgement: Some(encode_record(Arc::unwrap_or_clone(record))),
                    missed: std::mem::take(&mut missed_count),
                }),
                Err(Lagged(count)) => {
                    missed_count += count;
                    None
                }
            })
        })))
    }

    async fn list_judgements(
        &self,
        request: Request<ListJudgementsRequest>,
    ) -> RpcResult<ListJudgementsResponse> {
        let records = match decode_verdict_filter(request.get_ref())? {
            Some(filter) => self.queries.list_latest_verdicts(&filter).await?,
            None => Vec::new(),
        };
        to_response(ListJudgementsResponse {
            judgements: records.into_iter().map(encode_classified_verdict).collect(),
        })
    }

    async fn get_history(&self, request: Request<GetHistoryRequest>) -> RpcResult<GetHistoryResponse> {
        let GetHistoryRequest { period, periods } = request.into_inner();
        let period_count = decode_page_size("periods", periods, DEFAULT_PERIOD_COUNT)?;
        let periods =
            self.queries.list_history(period.map_or(MINUTE, from_proto_duration), period_count).await?;
        to_response(GetHistoryResponse { periods: periods.into_iter().map(encode_period).collect() })
    }

    async fn get_status(&self, _: Request<GetStatusRequest>) -> RpcResult<GetStatusResponse> {
        to_response(encode_status(self.queries.get_status().await?))
    }

    async fn set_mode(&self, request: Request<SetModeRequest>) -> RpcResult<SetModeResponse> {
        let request = request.into_inner();
        let mode = request.mode().to_domain().ok_or_else(|| InputError::Missing.for_argument("mode"))?;
        // The list is read first, so that an error leaves the mode unchanged.
        let is_enforce = mode == policy::Mode::Enforce;
        let mut peers = if is_enforce { self.queries.list_mode_admitted().await? } else { Vec::new() };
        if self.admin.set_mode(mode, &request.reason).await? == mode {
            peers.clear();
        }
        to_response(SetModeResponse {
            mode: request.mode,
            cut_off: peers.into_iter().map(encode_pending_peer).collect(),
        })
    }

    async fn grant(&self, request: Request<GrantRequest>) -> RpcResult<GrantResponse> {
        let (admin, command) = (self.admin.clone(), decode_grant(request.into_inner()));
        let is_dry_run = command.is_dry_run;
        let summary = run_detached(async move { grants::grant_peers(&admin, command).await }).await?;
        to_response(encode_grant_summary(summary, is_dry_run))
    }

    async fn revoke(&self, request: Request<RevokeRequest>) -> RpcResult<RevokeResponse> {
        let (admin, command) = (self.admin.clone(), decode_revoke(request.into_inner()));
        let summary = run_detached(async move { grants::revoke_peers(&admin, command).await }).await?;
        to_response(RevokeResponse { revoked: summary.revoked_count, unknown: summary.unknown_count })
    }

    async fn list_profiles(
        &self,
        request: Request<ListProfilesRequest>,
    ) -> RpcResult<Self::ListProfilesStream> {
        let (queries, now) = (self.queries.clone(), self.queries.apply_clock_step()?);
        let rows = stream_pages(None, request.get_ref().limit, move |after| {
            let queries = queries.clone();
            async move {
                Ok(queries
                    .list_profile_page(after)
                    .await?
                    .into_iter()
                    .map(|row| (Some(row.peer), row))
                    .collect())
            }
        });
        to_response(
            rows.map(move |row| Ok(ListProfilesResponse { profile: Some(encode_profile(row?, now)) }))
                .boxed(),
        )
    }

    async fn find_profiles(&self, request: Request<FindProfilesRequest>) -> RpcResult<FindProfilesResponse> {
        let (search, now) = (decode_profile_search(request.into_inner())?, self.queries.apply_clock_step()?);
        let (rows, total) = self.queries.search_profiles(search).await?;
        to_response(FindProfilesResponse {
            profiles: rows.into_iter().map(|row| encode_profile(row, now)).collect(),
            total,
        })
    }

    async fn list_audit(&self, request: Request<ListAuditRequest>) -> RpcResult<Self::ListAuditStream> {
        let (queries, ListAuditRequest { limit, peer, skip }) = (self.queries.clone(), request.into_inner());
        let range = queries.find_audit_range(Some(peer).filter(|name| !name.is_empty()), limit, skip).await?;
        let entries = stream_pages(range.after, limit, move |after| {
            let queries = queries.clone();
            async move {
                let page = queries.list_audit_page(AuditRange { after, ..range }).await?;
                Ok(page.into_iter().map(|entry| (entry.sequence, entry)).collect())
            }
        });
        to_response(
            entries.map(|entry| Ok(ListAuditResponse { entry: Some(encode_audit_entry(entry?)) })).boxed(),
        )
    }

    async fn list_pending(&self, request: Request<ListPendingRequest>) -> RpcResult<Self::ListPendingStream> {
        let peers =
            stream::iter(self.queries.list_pending(decode_pending_filter(request.into_inner())).await?);
        to_response(
            peers.map(|peer| Ok(ListPendingResponse { peer: Some(encode_pending_peer(peer)) })).boxed(),
        )
    }

    async fn dismiss(&self, request: Request<DismissRequest>) -> RpcResult<DismissResponse> {
        let (admin, names) = (self.admin.clone(), request.into_inner().peers);
        let dismissed = run_detached(async move { dismissal::dismiss_peers(&admin, &names).await }).await?;
        to_response(DismissResponse { dismissed })
    }

    async fn get_rollout(&self, request: Request<GetRolloutRequest>) -> RpcResult<GetRolloutResponse> {
        let limit = decode_limit(request.get_ref().limit);
        to_response(encode_rollout_report(self.queries.build_rollout_report(limit).await?))
    }

    async fn import(&self, request: Request<ImportRequest>) -> RpcResult<ImportResponse> {
        let entries = request.into_inner().profiles.into_iter().map(decode_import_entry).collect();
        let admin = self.admin.clone();
        let summary = run_detached(async move { import::import_profiles(&admin, entries).await }).await?;
        to_response(ImportResponse { imported: summary.imported_count, kept: summary.unchanged_count })
    }

    async fn create_invite(&self, request: Request<CreateInviteRequest>) -> RpcResult<CreateInviteResponse> {
        let (code, invite) =
            pairing::create_invite(&self.admin, self.local_key, decode_invite_options(request.get_ref()))?;
        let code = code.encode_with_secret(self.settings.get_invite_labels());
        to_response(CreateInviteResponse { code, invite: Some(encode_invite(&invite, clock::now())) })
    }

    async fn list_invites(&self, _: Request<ListInvitesRequest>) -> RpcResult<ListInvitesResponse> {
        let now = self.queries.apply_clock_step()?;
        let entries = self.queries.list_invites().await?;
        to_response(ListInvitesResponse {
            invites: entries.iter().map(|entry| encode_invite_entry(entry, now)).collect(),
        })
    }

    async fn revoke_invite(&self, request: Request<RevokeInviteRequest>) -> RpcResult<RevokeInviteResponse> {
        let id = request.get_ref().id.parse().map_err(|_| InputError::InvalidInviteId.for_argument("id"))?;
        let entry = pairing::revoke_invite(&self.admin, id)?;
        to_response(RevokeInviteResponse { invite: Some(encode_invite_entry(&entry, clock::now())) })
    }

    async fn accept_invite(&self, request: Request<AcceptInviteRequest>) -> RpcResult<AcceptInviteResponse> {
        let (code, level) = (&request.get_ref().code, request.get_ref().level().to_domain());
        let (acceptance, step) = pairing::accept_invite(&self.admin, self.local_key, code, level).await?;
        let invite = Some(encode_acceptance(&acceptance, clock::now()));
        to_response(AcceptInviteResponse { invite, step: Some(encode_pairing_step(step)) })
    }

    async fn report_pairing_step(
        &self,
        request: Request<ReportPairingStepRequest>,
    ) -> RpcResult<ReportPairingStepResponse> {
        let reply = match decode_pairing_step(request.into_inner())? {
            Some(step) => pairing::handle_step(&self.admin, self.local_key, &step).await?,
            None => None,
        };
        to_response(ReportPairingStepResponse { answer: reply.map(encode_pairing_step) })
    }

    async fn get_pairing_words(
        &self,
        request: Request<GetPairingWordsRequest>,
    ) -> RpcResult<GetPairingWordsResponse> {
        let (peer, words) = pairing::get_words(&self.admin, self.local_key, &request.get_ref().peer)?;
        to_response(GetPairingWordsResponse {
            fingerprint: peer.to_string(),
            words: words.map(Into::into).into(),
        })
    }

    async fn confirm_pairing(
        &self,
        request: Request<ConfirmPairingRequest>,
    ) -> RpcResult<ConfirmPairingResponse> {
        let ConfirmPairingRequest { peer, words } = request.get_ref();
        let level = pairing::confirm_words(&self.admin, self.local_key, peer, words).await?;
        to_response(ConfirmPairingResponse { level: Level::to_number(level) })
    }
}
