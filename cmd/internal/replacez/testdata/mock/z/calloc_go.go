package z

func CallocNoRef(int, string) []byte { return nil }
