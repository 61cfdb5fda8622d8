fn main() -> std::process::ExitCode {
    donewhen_implement_loop::main()
}
