package codec
import ("testing";"reflect")
func TestX(t *testing.T){ w:=tangle(seeded(15)); e:=encode(w); g:=must(valuesOf[*knot]().Decode(e)); t.Log(reflect.DeepEqual(w,g), sharesAlike(w,w), sharesAlike(w,g), sharesAlike(w,must(valuesOf[*knot]().DecodeIn(heapMemory{},e)))); t.Logf("%+v\n%+v",*w,*g)}
