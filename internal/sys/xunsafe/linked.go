package xunsafe

// A Method is an entry of a type's table of methods.
type Method struct {
	Name     string
	IsLinked bool // the program is known to have its code, without which a call is fatal
}
