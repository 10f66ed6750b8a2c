//! The Prometheus metrics.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::service::CacheMisses;

const DURATION_BUCKET_SECONDS: [f64; 9] = [0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 60.0];

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    pub registry: Registry,
    pub requests: Family<Labels<3>, Counter>,
    pub durations: Family<Labels<2>, Histogram>,
    pub uploads: Gauge,
    pub results: Counter,
}

impl Metrics {
    pub fn new(cache_misses: CacheMisses) -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("isacov"),
            requests: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(DURATION_BUCKET_SECONDS)),
            uploads: Gauge::default(),
            results: Counter::default(),
        };
        metrics.registry.register("http_requests", "Requests answered", metrics.requests.clone());
        metrics.registry.register(
            "http_request_duration_seconds",
            "Time to answer",
            metrics.durations.clone(),
        );
        metrics.registry.register(
            "uploads_in_progress",
            "Uploads waiting or being stored",
            metrics.uploads.clone(),
        );
        metrics.registry.register(
            "results_stored",
            "Test results in new reports",
            metrics.results.clone(),
        );
        metrics.registry.register("cache_misses", "Values loaded or computed", cache_misses);
        metrics
    }
}
