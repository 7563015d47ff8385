// Runs one build of user.cpp.
bool entry();

int main() { return entry() ? 0 : 1; }
