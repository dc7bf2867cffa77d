package console

import "exhibit/internal/audit"

type erasuresPage struct {
	frame
	Erasures []audit.ErasureReceipt
	Pager    pager
}

func (c *Console) erasures(v *visit) error {
	found, err := c.service.Erasures(v.ctx, v.by, v.tenant, v.paging())
	if err != nil {
		return err
	}
	return c.render(v, "erasures", "Erasures", &erasuresPage{Erasures: found.Items, Pager: v.pager(v.frame.Base()+"/erasures", nil, found.NextCursor)})
}

type erasurePage struct {
	frame
	Receipt audit.ErasureReceipt
}

func (c *Console) erasure(v *visit) error {
	found, err := c.service.Erasure(v.ctx, v.by, v.tenant, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	return c.render(v, "erasure", "Erasure", &erasurePage{Receipt: found})
}
