package xunsafe

// StackDepth is how many frames StackHash covers at least.
const StackDepth = 64
