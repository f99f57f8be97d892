// An apply makes and frees millions of small values. The system's allocator is slower at that, and keeps the
// memory for good; this one gives it back within seconds.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> std::process::ExitCode {
    wherefore::run()
}
