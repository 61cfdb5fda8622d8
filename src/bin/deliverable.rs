fn main() -> std::process::ExitCode {
    donewhen_deliverable::main()
}
