fn main() -> std::process::ExitCode {
    wherefore::run()
}
